package dev.muster.internal.node.process;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Finds and starts a program as a shell does. {@code posix_spawnp} would refuse a script with no #! line. */
final class Program {
    static final String USUAL_PATH = "/usr/local/bin:/usr/bin:/bin";
    private static final int EXISTS = 0;
    private static final int READ_ONLY = 0;
    private static final int SAMPLE_BYTES = 80;

    private Program() {}

    /** Takes raw words, and returns the pid. */
    static int start(Spawn spawn, List<String> words, String searchPath) throws StartException {
        String name = words.get(0);
        int error = 0;
        for (String file : candidates(name, searchPath)) {
            if (Libc.access(RawText.forC(file), EXISTS) != 0) {
                error = name.contains("/") && Libc.errno() == Libc.EACCES ? Libc.EACCES : error;
                continue;
            }
            Spawn.Result result = spawn.start(file, words);
            if (result.error() == Libc.ENOEXEC && isText(file)) {
                List<String> script = new ArrayList<>(List.of("sh", "--", file));
                script.addAll(words.subList(1, words.size()));
                result = spawn.start("/bin/sh", script);
            }
            error = result.error();
            if (error == 0) {
                return result.pid();
            } else if (error != Libc.EACCES) {
                break;
            }
        }
        String shown = RawText.shown(name);
        throw switch (error) {
            case 0 -> new StartException(StartException.NOT_FOUND, shown + ": command not found" + hintFor(name));
            case Libc.ENOENT -> new StartException(StartException.NOT_FOUND, shown + ": its interpreter was not found");
            case Libc.EAGAIN ->
                new StartException(
                        StartException.OWN_FAILURE,
                        "no room to start " + shown + ". Raise `ulimit -u`, or the container's limit on pids.");
            default ->
                new StartException(StartException.NOT_EXECUTABLE, shown + ": cannot execute: " + Libc.strerror(error));
        };
    }

    private static String hintFor(String name) {
        if (name.contains("=")) {
            return ". To set a variable, put `env` first.";
        }
        return name.endsWith(".py") ? ". To run a script, put `python` first." : "";
    }

    private static List<String> candidates(String name, String searchPath) {
        if (name.isEmpty() || name.contains("/")) {
            return List.of(name);
        }
        return Stream.of(searchPath.split(":", -1))
                .map(folder -> (folder.isEmpty() ? "." : folder) + "/" + name)
                .toList();
    }

    /** Another processor's binary is not a script. */
    private static boolean isText(String file) {
        int descriptor = Libc.open(RawText.forC(file), READ_ONLY);
        if (descriptor < 0) {
            return false;
        }
        byte[] sample = new byte[SAMPLE_BYTES];
        long length = Libc.read(descriptor, sample, sample.length);
        Libc.close(descriptor);
        for (int i = 0; i < length && sample[i] != '\n'; i++) {
            if (sample[i] == 0) {
                return false;
            }
        }
        return true;
    }
}
