package dev.muster.internal.cli.reap;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Reads processes and their TCP connections from Linux's /proc. A process that cannot be read is left out. */
final class ProcFs {
    private static final String ESTABLISHED = "01";
    private static final String SOCKET_LINK = "socket:[";
    private static final int MOST_COMMAND_CHARS = 80;
    // Fields of /proc/PID/stat, counted from the one after the command's name.
    private static final int STAT_STATE = 0;
    private static final int STAT_PARENT = 1;
    private static final int STAT_THREADS = 17;
    private static final int STAT_START_TICKS = 19;

    /** A pid is reused, but never with the same start time. */
    record Life(long pid, long startTicks, long parent, boolean stopped) {}

    record Socket(long inode, InetSocketAddress local, InetSocketAddress remote) {}

    /** {@code ownNetwork} tells whether it shares this program's network namespace, and so its loopback. */
    record LocalProcess(Life life, String command, boolean ownNetwork, List<Socket> sockets) {}

    private final Path root;

    ProcFs(Path root) {
        this.root = root;
    }

    boolean exists() {
        return Files.exists(root.resolve("self/net/tcp"));
    }

    /** False inside a pid namespace that kept the outer /proc, whose pids would name other processes here. */
    boolean isOwn() throws IOException {
        String self = Files.readSymbolicLink(root.resolve("self")).toString();
        return self.equals(Long.toString(ProcessHandle.current().pid()));
    }

    List<LocalProcess> processes() throws IOException {
        List<LocalProcess> processes = new ArrayList<>();
        Map<String, Map<Long, Socket>> networks = new HashMap<>();
        try (DirectoryStream<Path> entries = Files.newDirectoryStream(root, "[0-9]*")) {
            for (Path entry : entries) {
                Life life = life(Long.parseLong(entry.getFileName().toString()));
                if (life != null) {
                    processes.add(read(life, networks));
                }
            }
        }
        return processes;
    }

    /** The same process as it is now, or null if it has ended. */
    @Nullable
    LocalProcess reread(Life earlier) {
        LocalProcess process = read(earlier, new HashMap<>());
        return isAlive(earlier) ? process : null;
    }

    boolean isAlive(Life earlier) {
        Life now = life(earlier.pid);
        return now != null && now.startTicks == earlier.startTicks;
    }

    private @Nullable Life life(long pid) {
        try {
            String stat = Files.readString(root.resolve(pid + "/stat"), StandardCharsets.ISO_8859_1);
            // The name is in brackets and may hold anything, brackets and spaces too.
            String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
            String state = fields[STAT_STATE];
            // A dying process's first thread reads as a zombie while the others still hold its sockets.
            if (state.equals("X") || (state.equals("Z") && Long.parseLong(fields[STAT_THREADS]) <= 1)) {
                return null;
            }
            long parent = Long.parseLong(fields[STAT_PARENT]);
            return new Life(pid, Long.parseLong(fields[STAT_START_TICKS]), parent, state.equalsIgnoreCase("T"));
        } catch (IOException | IndexOutOfBoundsException e) {
            return null;
        }
    }

    private LocalProcess read(Life life, Map<String, Map<Long, Socket>> networks) {
        Path directory = root.resolve(Long.toString(life.pid));
        try {
            Set<Long> inodes = socketInodes(directory);
            if (inodes.isEmpty()) {
                return new LocalProcess(life, "", false, List.of());
            }
            String network = Files.readSymbolicLink(directory.resolve("ns/net")).toString();
            Map<Long, Socket> table = networks.get(network);
            if (table == null) {
                table = connections(directory);
                networks.put(network, table);
            }
            List<Socket> sockets =
                    inodes.stream().filter(table::containsKey).map(table::get).toList();
            boolean ownNetwork = network.equals(
                    Files.readSymbolicLink(root.resolve("self/ns/net")).toString());
            return new LocalProcess(life, command(directory), ownNetwork, sockets);
        } catch (IOException | DirectoryIteratorException e) {
            return new LocalProcess(life, "", false, List.of());
        }
    }

    private static Set<Long> socketInodes(Path directory) throws IOException {
        Set<Long> inodes = new HashSet<>();
        try (DirectoryStream<Path> descriptors = Files.newDirectoryStream(directory.resolve("fd"))) {
            for (Path descriptor : descriptors) {
                String target = linkOrEmpty(descriptor);
                if (target.startsWith(SOCKET_LINK)) {
                    inodes.add(Long.parseLong(target.substring(SOCKET_LINK.length(), target.length() - 1)));
                }
            }
        }
        return inodes;
    }

    private static String linkOrEmpty(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (IOException e) {
            return ""; // It was closed meanwhile.
        }
    }

    private static Map<Long, Socket> connections(Path directory) throws IOException {
        Map<Long, Socket> sockets = new HashMap<>();
        for (String name : List.of("net/tcp", "net/tcp6")) {
            Path file = directory.resolve(name);
            for (String line :
                    name.endsWith("6") && !Files.exists(file) ? List.<String>of() : Files.readAllLines(file)) {
                // sl, local address, remote address, state, queues, timer, retransmits, uid, timeout, inode
                String[] fields = line.strip().split(" +", -1);
                if (fields.length > 9 && fields[3].equals(ESTABLISHED)) {
                    long inode = Long.parseLong(fields[9]);
                    sockets.put(inode, new Socket(inode, endpoint(fields[1]), endpoint(fields[2])));
                }
            }
        }
        return sockets;
    }

    /** Reads {@code 0100007F:733C}: 32-bit words in the machine's byte order, then the port. */
    static InetSocketAddress endpoint(String text) throws IOException {
        int colon = text.indexOf(':');
        ByteBuffer address = ByteBuffer.allocate(colon / 2).order(ByteOrder.nativeOrder());
        for (int i = 0; i < colon; i += 8) {
            address.putInt(Integer.parseUnsignedInt(text.substring(i, i + 8), 16));
        }
        int port = Integer.parseInt(text.substring(colon + 1), 16);
        return new InetSocketAddress(InetAddress.getByAddress(address.array()), port);
    }

    private static String command(Path directory) throws IOException {
        byte[] bytes = Files.readAllBytes(directory.resolve("cmdline"));
        // The path of a Python in an environment would crowd out the script's name.
        String line = new String(bytes, StandardCharsets.UTF_8)
                .replaceFirst("^[^\\x00 ]*/", "")
                .replace('\0', ' ')
                .strip();
        return line.length() > MOST_COMMAND_CHARS ? line.substring(0, MOST_COMMAND_CHARS) + "..." : line;
    }
}
