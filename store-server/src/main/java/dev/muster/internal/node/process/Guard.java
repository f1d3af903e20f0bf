package dev.muster.internal.node.process;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * A shell in its own session that runs {@link OrphanCleanup} if this process is killed. It passes on the latest notes
 * from {@link KnownProcesses}. Muster's name appears only in the shell's variables and not on its command line, so
 * {@code pkill -f muster} does not kill it.
 */
final class Guard {
    private static final String SCRIPT = """
            trap '' $SIGNALS
            all=' '
            while read -r change id; do
              case $change$all in
                +*) all="$all$id " ;;
                -*" $id "*) all="${all%% $id *} ${all#* $id }" ;;
              esac
            done
            exec "$JAVA" -Xmx64m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
            "-Djava.io.tmpdir=$TMP" "-Djna.boot.library.path=$NATIVE" "$MAIN" "$FOLDER" "$GRACE" $all
            """;

    private final Helper shell;
    private final Set<String> kept = new HashSet<>();

    Guard(Children children, Path folder, Duration killAfter) throws StartException {
        List<String> variables = List.of(
                "SIGNALS="
                        + Arrays.stream(Signals.in(Signals.RELAYED))
                                .mapToObj(Integer::toString)
                                .collect(Collectors.joining(" ")),
                "JAVA=" + System.getProperty("java.home") + "/bin/java",
                "CLASSPATH=" + System.getProperty("java.class.path"),
                "MAIN=" + OrphanCleanup.class.getName(),
                "TMP=" + System.getProperty("jna.tmpdir"),
                "NATIVE=" + System.getProperty("jna.boot.library.path", ""),
                "FOLDER=" + folder.toAbsolutePath(),
                "GRACE=" + killAfter.toMillis(),
                // Java reads file names by the locale.
                "LC_ALL=" + locale());
        Environment environment =
                new Environment(variables.stream().map(RawText::of).toList());
        shell = Helper.start(children, List.of("/bin/sh", "-c", SCRIPT), environment, Signals.STOPPING, true);
    }

    /** Each note is one short word. One that the shell was too slow to take is offered again at the next call. */
    synchronized void keep(Set<String> notes) {
        for (String note : notes) {
            if (!kept.contains(note) && shell.tell("+ ".concat(note))) {
                kept.add(note);
            }
        }
        kept.removeIf(note -> !notes.contains(note) && shell.tell("- ".concat(note)));
    }

    /**
     * Whether the guard got the signal too. It has its own session, so that means the sender signalled every process
     * of the job, as Slurm and systemd do.
     */
    boolean hasReceived(int signal) {
        return (Proc.signals(shell.pid(), "ShdPnd:") & Signals.setOf(signal)) != 0;
    }

    private static String locale() {
        for (String name : List.of("LC_ALL", "LC_CTYPE", "LANG")) {
            String value = System.getenv().getOrDefault(name, "");
            if (!value.isEmpty()) {
                return value;
            }
        }
        return "C";
    }
}
