package dev.muster.it.support;

import java.io.IOException;
import java.net.ServerSocket;
import java.util.concurrent.ThreadLocalRandom;

/** Ports for programs that cannot bind port 0 and report the result. */
public final class Ports {
    // A port stays unbound for a while after it is handed out, so test JVMs that run side by side share none.
    private static final int COUNT = 19_000 / Integer.getInteger("fork.count", 1);
    private static final int FIRST = 10_000 + COUNT * (Integer.getInteger("fork.number", 1) - 1);
    private static int next = ThreadLocalRandom.current().nextInt(COUNT);

    private Ports() {}

    /** So many free ports in a row, as {@code FROM-TO}. */
    public static synchronized String range(int count) {
        int first = free();
        int last = first;
        while (last - first + 1 < count) {
            int port = free();
            first = port == last + 1 ? first : port;
            last = port;
        }
        return first + "-" + last;
    }

    /** A free port below the ephemeral range, so that no outgoing connection takes it meanwhile. */
    public static synchronized int free() {
        IOException last = null;
        for (int tries = 0; tries < 1000; tries++) {
            try (ServerSocket probe = new ServerSocket(FIRST + next++ % COUNT)) {
                return probe.getLocalPort();
            } catch (IOException taken) {
                last = taken;
            }
        }
        throw new IllegalStateException("no free port", last);
    }
}
