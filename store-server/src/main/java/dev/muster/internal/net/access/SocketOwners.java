package dev.muster.internal.net.access;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Says whose the other end of a connection within this host is. The kernel lists every socket with its user. */
public final class SocketOwners {
    private static final boolean IS_LINUX = System.getProperty("os.name").equals("Linux");
    private static final String ROOT = "0";
    private static final int OWN_END = 1;
    private static final int OTHER_END = 2;
    private static final int USER = 7;
    private static final int INODE = 9;

    /** A table that changes while it is read may skip a line. */
    private static final int READINGS = 2;

    private SocketOwners() {}

    /** A program that dials one of its host's own addresses does so from that address, or from loopback. */
    public static boolean isOnThisHost(InetSocketAddress peer, InetSocketAddress local) {
        return peer.getAddress().isLoopbackAddress() || peer.getAddress().equals(local.getAddress());
    }

    /** It blocks. Only Linux tells, so elsewhere every user of the host passes. */
    public static boolean isOwnUserOrRoot(InetSocketAddress peer, InetSocketAddress local) {
        if (!isOnThisHost(peer, local) || !IS_LINUX) {
            return isOnThisHost(peer, local);
        }
        String user = null;
        for (int reading = 0; reading < READINGS && user == null; reading++) {
            user = userIn("tcp", peer, local, false);
            user = user != null ? user : userIn("tcp6", peer, local, true);
        }
        return user != null && (user.equals(ROOT) || user.equals(ownUser()));
    }

    private static @Nullable String userIn(
            String table, InetSocketAddress peer, InetSocketAddress local, boolean isIpv6) {
        String own = asListed(peer, isIpv6);
        String other = asListed(local, isIpv6);
        try (Stream<String> lines = Files.lines(Path.of("/proc/self/net", table))) {
            return lines.filter(line -> line.contains(own))
                    .map(line -> line.strip().split(" +", -1))
                    .filter(socket -> socket[OWN_END].equals(own) && socket[OTHER_END].equals(other))
                    // A socket that its process has closed has no inode, and may be listed as root's.
                    .filter(socket -> !socket[INODE].equals("0"))
                    .map(socket -> socket[USER])
                    .findAny()
                    .orElse(null);
        } catch (IOException | UncheckedIOException noSuchTable) {
            return null;
        }
    }

    /** The address as words of 32 bits in the processor's byte order, and then the port, in hexadecimal. */
    private static String asListed(InetSocketAddress end, boolean isIpv6) {
        byte[] address = end.getAddress().getAddress();
        ByteBuffer words = ByteBuffer.allocate(isIpv6 ? 16 : address.length).order(ByteOrder.nativeOrder());
        if (isIpv6 && address.length == Integer.BYTES) {
            words.position(10).putShort((short) 0xFFFF);
        }
        StringBuilder text = new StringBuilder();
        for (words.put(address).flip(); words.hasRemaining(); ) {
            text.append(HexFormat.of().withUpperCase().toHexDigits(words.getInt()));
        }
        return text + ":" + HexFormat.of().withUpperCase().toHexDigits((short) end.getPort());
    }

    private static @Nullable String ownUser() {
        try (Stream<String> lines = Files.lines(Path.of("/proc/self/status"), StandardCharsets.ISO_8859_1)) {
            return lines.filter(line -> line.startsWith("Uid:"))
                    .map(line -> line.split("\t", -1)[2])
                    .findAny()
                    .orElse(null);
        } catch (IOException | UncheckedIOException noProc) {
            return null;
        }
    }
}
