package dev.muster.internal.core.store.programs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.store.Command;
import dev.muster.internal.core.store.Effect;
import dev.muster.internal.core.store.Store;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.testing.Driver;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.zip.CRC32;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The same commands give the same effects: after a restore, after a look, and in another JVM. */
@Tag("slow")
class DeterminismTest {
    private static final int PROGRAMS = 1000;

    @Test
    void restoringFromBytesOrLookingChangesNoLaterEffect() {
        int restores = 0;
        for (long seed = 0; seed < Long.getLong("programs", PROGRAMS); seed++) {
            List<Command> commands = commandsOf(seed);
            StoreSettings settings = Comparison.settingsFor(Generator.draw(seed));
            restores += assertRestoresChangeNothing(commands, settings, Driver.LIMIT_BYTES, new SplittableRandom(seed));
        }
        assertThat(restores).isGreaterThan(PROGRAMS);
    }

    /** Programs use few kinds of request, and never reach a limit. */
    @Test
    void norDoesItAmongRandomRequestsToANearlyFullStore() {
        Set<Object> seen = new HashSet<>();
        for (long seed = 0; seed < 300; seed++) {
            SplittableRandom chance = new SplittableRandom(seed);
            List<Command> commands = RandomCommands.draw(chance, 400);
            StoreSettings settings = Driver.settings(seed % 2 == 0 ? null : 3, seed % 3 * 1000, true, "kept");
            assertRestoresChangeNothing(commands, settings, 24 * 1024, chance);

            Store store = new Store(settings, 24 * 1024, 24 * 1024);
            commands.forEach(command -> store.apply(command)
                    .forEach(effect ->
                            seen.add(effect instanceof Effect.Refuse refuse ? refuse.reason() : effect.getClass())));
            assertThat(store.usedBytes()).as("bytes left by seed %d", seed).isZero();
        }
        assertThat(seen).contains(Effect.Fence.class, Refusal.SERVER_BYTES, Refusal.NOT_A_NUMBER);
    }

    @Test
    void anotherJvmGivesTheSameEffectsAndBytes() throws IOException, InterruptedException {
        // With this option, identity hashes are unlike this JVM's.
        Process other = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:+UnlockExperimentalVMOptions",
                        "-XX:hashCode=3",
                        "-cp",
                        System.getProperty("java.class.path"),
                        DeterminismTest.class.getName())
                .redirectErrorStream(true)
                .start();
        String own = digest();

        assertThat(new String(other.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip())
                .isEqualTo(own);
        assertThat(other.waitFor()).isZero();
    }

    public static void main(String[] args) {
        System.out.println(digest());
    }

    private static String digest() {
        CRC32 sum = new CRC32();
        for (long seed = 0; seed < 300; seed++) {
            for (List<Command> commands :
                    List.of(commandsOf(seed), RandomCommands.draw(new SplittableRandom(seed), 100))) {
                Store store =
                        new Store(Comparison.settingsFor(Generator.draw(seed)), Driver.LIMIT_BYTES, Driver.LIMIT_BYTES);
                for (Command command : commands) {
                    sum.update(store.apply(command).toString().getBytes(StandardCharsets.UTF_8));
                    sum.update(store.toBytes());
                }
            }
        }
        return Long.toHexString(sum.getValue());
    }

    private static int assertRestoresChangeNothing(
            List<Command> commands, StoreSettings settings, long limit, SplittableRandom chance) {
        Store untouched = new Store(settings, limit, limit);
        Store restored = new Store(settings, limit, limit);
        int restores = 0;
        for (Command command : commands) {
            assertThat(restored.apply(command)).isEqualTo(untouched.apply(command));
            if (chance.nextInt(5) == 0) {
                byte[] bytes = restored.toBytes();
                StoreView view = restored.view();
                assertThat(restored.toBytes())
                        .as("after a look")
                        .isEqualTo(bytes)
                        .isEqualTo(untouched.toBytes());
                restored = Store.fromBytes(bytes, settings, limit, limit);
                assertThat(restored.view()).isEqualTo(view);
                restores++;
            }
        }
        return restores;
    }

    private static List<Command> commandsOf(long seed) {
        List<Command> commands = new ArrayList<>();
        new Comparison(program -> {
                    Driver driver = Comparison.driverFor(program);
                    driver.tap((command, effects) -> commands.add(command));
                    return driver;
                })
                .of(Generator.draw(seed));
        return commands;
    }
}
