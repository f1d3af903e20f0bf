package dev.muster.internal.cli;

import java.io.IOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/**
 * Finds the address from which a Docker container's own host reaches it, by a published port or directly. The image lets
 * that address in, as nobody inside the container would open the status page.
 */
final class DockerHost {
    /** Set by {@link ImageMain}. */
    static final String IN_IMAGE = "muster.image";

    private DockerHost() {}

    /** Empty outside the image, under Kubernetes, and with the host's own network, where the gateway is some router. */
    static Optional<InetAddress> find() throws IOException {
        boolean isUnderDocker =
                Files.exists(Path.of("/.dockerenv")) && System.getenv("KUBERNETES_SERVICE_HOST") == null;
        return Boolean.getBoolean(IN_IMAGE) && isUnderDocker
                ? gatewayOverVeth(Path.of("/proc/self/net/route"), Path.of("/sys/class/net"))
                : Optional.empty();
    }

    static Optional<InetAddress> gatewayOverVeth(Path routes, Path devices) throws IOException {
        for (String line : Files.readAllLines(routes)) {
            String[] route = line.split("\t", -1);
            if (route[1].equals("00000000") && isVeth(devices.resolve(route[0]))) {
                ByteBuffer gateway = ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.nativeOrder());
                return Optional.of(InetAddress.getByAddress(
                        gateway.putInt(Integer.parseUnsignedInt(route[2], 16)).array()));
            }
        }
        return Optional.empty();
    }

    /** One end of a pair. A VLAN also stands on another device, but names its type. */
    private static boolean isVeth(Path device) throws IOException {
        return Files.exists(device)
                && !Files.readAllLines(device.resolve("iflink")).equals(Files.readAllLines(device.resolve("ifindex")))
                && Files.readAllLines(device.resolve("uevent")).stream().noneMatch(line -> line.startsWith("DEVTYPE="));
    }
}
