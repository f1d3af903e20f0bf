package dev.muster.it.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Lan;
import dev.muster.it.support.Slow;
import java.io.IOException;
import java.time.Duration;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * Draws faults from a seed, two at a time, under running jobs. Every job must finish, exactly and unblamed, and the recorded
 * calls must be linearizable. By default each kind comes once, briefly.
 */
@Slow
class MixedFaultsIT {
    private static final long SEED = Long.getLong("faults.seed", 1);
    private static final Duration LENGTH = Duration.ofMinutes(Long.getLong("faults.minutes", 0));

    /** In a long run, faults outlast the time after which an agent that has ended is given up. */
    private static final int LONGEST_FAULT_MILLIS = LENGTH.isZero() ? 4000 : 20_000;

    @RegisterExtension
    final Lab lab = new Lab();

    private final Random chance = new Random(SEED);
    private final Map<Faults.Kind, Integer> caused = new EnumMap<>(Faults.Kind.class);
    private Members members;
    private BusyJobs jobs;
    private Faults faults;

    @Test
    void everyHealthyJobFinishesAndEveryHistoryIsLinearizable() throws IOException, InterruptedException {
        Lan lan = new Lan(lab);
        List<Host> agentHosts = List.of(lan.newHost(), lan.newHost());
        members = new Members(lab, List.of(lan.newHost(), lan.newHost(), lan.newHost()));
        members.all().forEach(member -> member.onVolume(128));
        jobs = new BusyJobs(lab, agentHosts, members.start().serverFlag());
        jobs.churn();
        faults = new Faults(lan, members, agentHosts, jobs, chance);

        long began = System.nanoTime();
        do {
            List<Faults.Kind> kinds = new ArrayList<>(List.of(Faults.Kind.values()));
            Collections.shuffle(kinds, chance);
            for (int i = 0; i < kinds.size(); i += 2) {
                List<Faults.Kind> pair = kinds.subList(i, i + 2);
                if (pair.stream().allMatch(Faults.Kind::needsProgress)) {
                    suffer(pair.subList(0, 1));
                    suffer(pair.subList(1, 2));
                } else {
                    suffer(pair.stream()
                            .sorted(Comparator.comparing(kind -> !kind.needsProgress()))
                            .toList());
                }
            }
        } while (System.nanoTime() - began < LENGTH.toNanos());
        long minutes = Duration.ofNanos(System.nanoTime() - began).toMinutes();

        History history = jobs.finishUnharmed();
        for (Member member : members.all()) {
            assertThat(member.get("/api/v1/history?outcome=failed").json().get("runs"))
                    .as("failed runs on %s", member)
                    .isEmpty();
        }
        assertThat(Linearizability.violations(history)).isEmpty();
        System.out.printf(
                "Seed %d, %d min: %d calls are linearizable, and every job finished, through %s%n",
                SEED, minutes, history.calls().size(), caused);
    }

    private void suffer(List<Faults.Kind> kinds) throws IOException, InterruptedException {
        List<Member> victims = new ArrayList<>(members.followers());
        victims.add(chance.nextInt(victims.size()), members.leader());
        int millis = chance.nextInt(LONGEST_FAULT_MILLIS);
        String what = "%s for %d ms (seed %d)".formatted(kinds, millis, SEED);
        System.out.println(LocalTime.now(ZoneOffset.UTC) + " " + what + ", among " + victims);

        List<Faults.Remedy> remedies = new ArrayList<>();
        for (int i = 0; i < kinds.size(); i++) {
            remedies.add(faults.cause(kinds.get(i), victims.get(i)));
            caused.merge(kinds.get(i), 1, Integer::sum);
        }
        // How long the faults last is an input, and no wait for anything.
        Thread.sleep(millis);
        for (Faults.Remedy remedy : remedies) {
            remedy.apply();
        }
        members.all().forEach(MixedFaultsIT::requireNoOtherEnd);
        members.start();
        jobs.awaitProgress(what);
    }

    /** A write that is under way when the last byte goes cannot be finished. A supervisor would restart that member. */
    private static void requireNoOtherEnd(Member member) {
        Child process = member.muster().process();
        if (!process.isAlive() && process.awaitExit() != 128 + 9) {
            assertThat(process.output()).as("why %s ended", member).contains("its disk is full. Make room");
            System.out.println(member + " met its full disk");
        }
    }
}
