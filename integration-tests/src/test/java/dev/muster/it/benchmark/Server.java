package dev.muster.it.benchmark;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * A running store, and what Linux counts for its process.
 *
 * @param adminPort zero if it has none
 */
record Server(Process process, int port, int adminPort) {
    private static final long TICK_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    /** Processor time so far, the kernel's included: in ticks for the process, and exactly for each live thread. */
    record Cpu(long ticks, Map<String, Long> threadNanos) {
        double millisSince(Cpu earlier) {
            if (!threadNanos.keySet().containsAll(earlier.threadNanos.keySet())) {
                return (ticks - earlier.ticks) * TICK_NANOS / 1e6;
            }
            // A thread that came and went shows only in the ticks, of which two can be lost to rounding.
            return Math.max(total() - earlier.total(), (ticks - earlier.ticks - 2) * TICK_NANOS) / 1e6;
        }

        private long total() {
            return threadNanos.values().stream().mapToLong(Long::longValue).sum();
        }
    }

    InetSocketAddress address() {
        return new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    }

    InetSocketAddress adminAddress() {
        return InetSocketAddress.createUnresolved("127.0.0.1", adminPort);
    }

    /** Throws unless the route answers with success, and with something. */
    void fetch(String route) throws IOException {
        URI uri = URI.create("http://127.0.0.1:" + adminPort + route);
        try (InputStream body = uri.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            if (body.transferTo(OutputStream.nullOutputStream()) == 0) {
                throw new IOException(route + " answered nothing");
            }
        }
    }

    boolean isReady() {
        try {
            fetch("/readyz");
            return true;
        } catch (IOException notYet) {
            return false;
        }
    }

    Cpu cpu() throws IOException {
        Map<String, Long> threads = new HashMap<>();
        try (Stream<Path> tasks = Files.list(proc("task"))) {
            for (Path task : tasks.toList()) {
                try {
                    String nanos = Files.readString(task.resolve("schedstat")).split(" ", -1)[0];
                    threads.put(task.getFileName().toString(), Long.parseLong(nanos));
                } catch (NoSuchFileException endedOrNotCounted) {
                    // The ticks cover it.
                }
            }
        }
        String stat = Files.readString(proc("stat"));
        String[] afterName = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
        return new Cpu(Long.parseLong(afterName[11]) + Long.parseLong(afterName[12]), threads);
    }

    /** Whether it has mapped a file with this in its path. */
    boolean maps(String part) throws IOException {
        return Files.readString(proc("maps")).contains(part);
    }

    double peakMebibytes() throws IOException {
        return mebibytes("VmHWM:");
    }

    double residentMebibytes() throws IOException {
        return mebibytes("VmRSS:");
    }

    private double mebibytes(String label) throws IOException {
        return Files.readAllLines(proc("status")).stream()
                .filter(line -> line.startsWith(label))
                .mapToDouble(line -> Long.parseLong(line.replaceAll("\\D", "")) / 1024.0)
                .findFirst()
                .orElseThrow(() -> new IOException("the server has ended"));
    }

    private Path proc(String file) {
        return Path.of("/proc", Long.toString(process.pid()), file);
    }
}
