package dev.muster.it.support;

import java.util.List;

/**
 * Where a process runs: here, or in a network namespace of the test's own.
 *
 * @param device its network interface
 * @param namespacePid a process that lives in the namespace, or 0
 * @param prefix put before a command, runs it there
 */
public record Host(String address, String device, long namespacePid, List<String> prefix) {
    public static final Host LOCAL = new Host("127.0.0.1", "lo", 0, List.of());
}
