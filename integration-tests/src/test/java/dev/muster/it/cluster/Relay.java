package dev.muster.it.cluster;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** Passes TCP connections on to a port on loopback, and can lose what comes back. */
final class Relay implements AutoCloseable {
    private final InetAddress loopback = InetAddress.getLoopbackAddress();
    private final ServerSocket listener = new ServerSocket(0, 0, loopback);
    private final List<Socket> callers = new CopyOnWriteArrayList<>();
    private final Set<Socket> deaf = ConcurrentHashMap.newKeySet();

    private interface Work {
        void run() throws IOException;
    }

    Relay(int port) throws IOException {
        inBackground(() -> {
            while (!listener.isClosed()) {
                Socket caller = listener.accept();
                callers.add(caller);
                Socket server = new Socket(loopback, port);
                inBackground(() -> copy(caller, server));
                inBackground(() -> copy(server, caller));
            }
        });
    }

    String address() {
        return loopback.getHostAddress() + ":" + listener.getLocalPort();
    }

    /** Affects only the connections that are open now. */
    void loseReplies() {
        deaf.addAll(callers);
    }

    /** Closes the connections that lose their replies. */
    void hangUp() throws IOException {
        for (Socket caller : deaf) {
            caller.close();
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        for (Socket caller : callers) {
            caller.close();
        }
    }

    private void copy(Socket from, Socket to) throws IOException {
        try (from;
                to) {
            to.setTcpNoDelay(true);
            byte[] buffer = new byte[8192];
            int count;
            while ((count = from.getInputStream().read(buffer)) >= 0) {
                if (!deaf.contains(to)) {
                    to.getOutputStream().write(buffer, 0, count);
                }
            }
        }
    }

    private static void inBackground(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException closed) {
                // Closing a socket is how its thread is ended.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }
}
