package dev.muster.it.benchmark;

import com.sun.management.UnixOperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** The hardware that the figures were taken on. */
final class Machine {
    private static final UnixOperatingSystemMXBean SYSTEM =
            (UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();

    private Machine() {}

    static long descriptorLimit() {
        return SYSTEM.getMaxFileDescriptorCount();
    }

    static String loadAverage() {
        return String.format(Locale.ROOT, "%.2f", SYSTEM.getSystemLoadAverage());
    }

    static String describe() throws IOException {
        String processor = Files.readAllLines(Path.of("/proc/cpuinfo")).stream()
                .filter(line -> line.startsWith("model name"))
                .map(line -> line.substring(line.indexOf(':') + 1).strip())
                .findFirst()
                .orElse(SYSTEM.getArch());
        return SYSTEM.getAvailableProcessors() + " cores of " + processor + ", "
                + Math.round(SYSTEM.getTotalMemorySize() / (double) (1 << 30)) + " GiB, Linux "
                + SYSTEM.getVersion().split("-", -1)[0];
    }
}
