package dev.muster.internal.explain.diagnosis;

import java.util.List;

/** Makes the commands in a finding's advice work as they are copied. */
public final class Advice {
    private static final List<String> ASK_A_SERVER = List.of("status", "stacks", "history", "reap", "reset");

    private Advice() {}

    /** Adds the admin port's address to each command that needs it. */
    public static String forServer(String advice, String server) {
        return forServer(advice, server, "");
    }

    /** The same, with what else it takes to reach the server: flags with a space before each. */
    public static String forServer(String advice, String server, String moreFlags) {
        String[] parts = advice.split("`", -1);
        for (int i = 1; i < parts.length - 1; i += 2) {
            String[] words = parts[i].split(" ", -1);
            if (words.length > 1
                    && words[0].equals("muster")
                    && ASK_A_SERVER.contains(words[1])
                    && !parts[i].contains("--server")) {
                parts[i] += " --server " + (server.contains("[") ? "'" + server + "'" : server) + moreFlags;
            }
        }
        return String.join("`", parts);
    }
}
