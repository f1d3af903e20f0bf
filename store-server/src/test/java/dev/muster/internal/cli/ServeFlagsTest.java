package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.muster.internal.host.shared.ServerSettings;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;
import picocli.CommandLine.Model.OptionSpec;

/** The flags of {@code muster serve}, and their variables. */
class ServeFlagsTest {
    private static final long MIB = 1 << 20;
    private static final long HEAP_BYTES = 1000 * MIB;

    @Test
    void eachDefaultThatHelpStatesIsTheOneInUse() {
        List<OptionSpec> stated = flags().stream()
                .filter(flag -> statedDefault(flag).matches("\\d+[a-zA-Z]*(, never)?|auto|text|info"))
                .toList();

        assertThat(stated).hasSizeGreaterThan(15).allSatisfy(flag -> {
            String given = flag.longestName() + "=" + statedDefault(flag).replace(", never", "");
            Object parsed = parse(Map.of(), given)
                    .getCommandSpec()
                    .findOption(flag.longestName())
                    .getValue();
            assertThat(parsed).as(given).isEqualTo(flag.getValue());
        });
    }

    @Test
    void aFlagReplacesTheListInItsVariable() {
        Map<String, String> variables = Map.of("MUSTER_KEEP_PREFIX", "a,b");

        assertThat(options(variables).keepPrefixes).containsExactly("a", "b");
        assertThat(options(variables, "--keep-prefix=c", "--keep-prefix=d").keepPrefixes)
                .containsExactly("c", "d");
    }

    @ParameterizedTest
    @CsvSource({"true, true", "1, true", "YES, true", "on, true", "false, false", "0, false", "off, false", "'', false"
    })
    void aSwitchFollowsItsVariableUnlessTheFlagIsGiven(String value, boolean on) {
        Map<String, String> variables = Map.of("MUSTER_ADOPT_WORKERS", value);

        assertThat(options(variables).adoptWorkers).isEqualTo(on);
        assertThat(options(variables, "--adopt-workers").adoptWorkers).isTrue();
        assertThat(options(variables, "--adopt-workers=false").adoptWorkers).isFalse();
    }

    @Test
    void theBudgetsFollowTheHeap() throws IOException {
        ServerSettings alone = options(Map.of()).toSettings(HEAP_BYTES);
        ServerSettings shared = options(Map.of(), "--lease-ports=30000-30001").toSettings(HEAP_BYTES);

        assertThat(List.of(alone.maxBytes(), alone.maxStoreBytes(), shared.maxBytes(), shared.maxStoreBytes()))
                .containsExactly(400 * MIB, 400 * MIB, 400 * MIB, 100 * MIB);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "--max-key-length=17MiB",
                "--max-value-size=2GiB",
                "--max-bytes=1KiB",
                "--max-bytes=751MiB",
                "--max-store-bytes=1KiB",
                "--dead-after=0",
                "--dead-after=15d",
                "--lease-idle=0"
            })
    void aValueOutOfRangeNamesItsFlagAndTheBound(String given) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> options(Map.of(), given).toSettings(HEAP_BYTES))
                .withMessageStartingWith(given.substring(0, given.indexOf('=')) + " must be ");
    }

    private static List<OptionSpec> flags() {
        return parse(Map.of()).getCommandSpec().options().stream()
                .filter(flag -> !flag.usageHelp() && !flag.versionHelp())
                .toList();
    }

    @Test
    void noVariableConsentsToReap() {
        Variables variables = new Variables(Map.of("MUSTER_YES", "1", "MUSTER_RUN", "1", "MUSTER_JSON", "1"));
        assertThat(variables.defaultValue(OptionSpec.builder("--json").build())).isEqualTo("true");
        assertThat(variables.defaultValue(OptionSpec.builder("--yes").build())).isNull();
        assertThat(variables.defaultValue(OptionSpec.builder("--run").build())).isNull();
    }

    private static String statedDefault(OptionSpec flag) {
        return help(flag).replaceFirst(".* Default: (.*)\\.$", "$1");
    }

    private static String help(OptionSpec flag) {
        return String.join(" ", flag.description()).replace("%%", "%");
    }

    private static StoreOptions options(Map<String, String> variables, String... args) {
        return parse(variables, args).<ServeCommand>getCommand().options;
    }

    private static CommandLine parse(Map<String, String> variables, String... args) {
        CommandLine command = Main.commandLine().setDefaultValueProvider(new Variables(variables));
        command.parseArgs(args);
        return command;
    }
}
