package dev.muster.internal.web.http;

/** Text for {@code eval} in a POSIX shell. */
public final class ShellLines {
    private ShellLines() {}

    /** The agent flag stops rank 0 from binding the port itself, and up to PyTorch 2.5 it needs the restart count. */
    static String exports(String host, int port) {
        return "export MASTER_ADDR=" + quote(host) + "\n"
                + "export MASTER_PORT=" + port + "\n"
                + "export TORCHELASTIC_USE_AGENT_STORE=True\n"
                + "export TORCHELASTIC_RESTART_COUNT=\"${TORCHELASTIC_RESTART_COUNT:-0}\"\n";
    }

    /** Lets {@code muster status} and its kin find a server whose admin port is not the usual one. */
    public static String adminPort(int port) {
        return port == AdminSettings.USUAL_PORT ? "" : "export MUSTER_ADMIN_PORT=" + port + "\n";
    }

    static String failure(String explanation) {
        return "printf '%s\\n' " + quote("muster: " + explanation) + " >&2; false\n";
    }

    public static String quote(String text) {
        return "'" + text.replace("'", "'\\''") + "'";
    }
}
