package dev.muster.internal.process;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * A shell in a session of its own that starts {@link Aftermath} if this process vanishes. What names Muster is in its
 * variables, so that ending everything with that name on its command line spares it.
 */
final class Guard {
    private static final int MOST_WATCHED = 4096;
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
            "-Djava.io.tmpdir=$TMP" "-Djna.boot.library.path=$NATIVE" "$MAIN" "$FOLDER" $all
            """;

    private final Helper shell;
    private final Map<Long, String> watched = new HashMap<>();

    Guard(Children children, Path folder) throws StartException {
        List<String> variables = List.of(
                "SIGNALS="
                        + Arrays.stream(Signals.in(Signals.RELAYED))
                                .mapToObj(Integer::toString)
                                .collect(Collectors.joining(" ")),
                "JAVA=" + System.getProperty("java.home") + "/bin/java",
                "CLASSPATH=" + System.getProperty("java.class.path"),
                "MAIN=" + Aftermath.class.getName(),
                "TMP=" + System.getProperty("jna.tmpdir"),
                "NATIVE=" + System.getProperty("jna.boot.library.path", ""),
                "FOLDER=" + folder.toAbsolutePath(),
                // Java reads file names by the locale.
                "LC_ALL=" + locale());
        Environment environment =
                new Environment(variables.stream().map(Raw::of).toList());
        shell = Helper.start(children, List.of("/bin/sh", "-c", SCRIPT), environment, 0, true);
    }

    synchronized void watch(Proc process) {
        String identity = process.identity();
        if (!identity.equals(watched.get(process.pid()))) {
            unwatch(process.pid());
            if (watched.size() < MOST_WATCHED) {
                shell.tell("+ ".concat(identity));
                watched.put(process.pid(), identity);
            }
        }
    }

    synchronized void unwatch(long pid) {
        String identity = watched.remove(pid);
        if (identity != null) {
            shell.tell("- ".concat(identity));
        }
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
