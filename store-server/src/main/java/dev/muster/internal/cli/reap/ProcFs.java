package dev.muster.internal.cli.reap;

import java.io.IOException;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Reads processes, with their TCP connections and pipes, from Linux's /proc. A process that cannot be read is left out. */
final class ProcFs {
    private static final String ESTABLISHED = "01";
    private static final String SOCKET_LINK = "socket:[";
    private static final String PIPE_LINK = "pipe:[";
    private static final String CAUGHT_SIGNALS = "SigCgt:";
    /** The kernel's PF_FORKNOEXEC. */
    private static final long FORKED_WITHOUT_EXEC = 0x40;

    private static final int MOST_COMMAND_CHARS = 80;
    // Fields of /proc/PID/stat, counted from the one after the command's name.
    private static final int STAT_STATE = 0;
    private static final int STAT_PARENT = 1;
    private static final int STAT_FLAGS = 6;
    private static final int STAT_THREADS = 17;
    private static final int STAT_START_TICKS = 19;

    /** A pid is reused, but never with the same start time. */
    record Life(long pid, long startTicks, long parent, boolean stopped) {}

    record Socket(long inode, InetSocketAddress local, InetSocketAddress remote) {}

    /**
     * @param forked whether it still runs the program of the process that forked it
     * @param caughtSignals bit N - 1 is set if it has a handler for signal N
     */
    record Traits(String name, boolean forked, long caughtSignals) {
        static final Traits UNKNOWN = new Traits("", false, 0);
    }

    /** The inodes of the pipes that a process can read, and of those that it can write. */
    record Pipes(Set<Long> read, Set<Long> written) {}

    /**
     * @param command empty unless it has a socket, or its descriptors are hidden and a child has one
     * @param ownNetwork whether it shares this program's network namespace, and so its loopback
     * @param pipes null if its descriptors cannot be seen, as those of another user's process cannot
     */
    record LocalProcess(
            Life life,
            String command,
            Traits traits,
            boolean ownNetwork,
            List<Socket> sockets,
            @Nullable Pipes pipes) {}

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
        // Reading a command line can block on a process that is stuck in the kernel, so only those that matter are
        // read.
        Set<Long> parents = processes.stream()
                .filter(process -> !process.sockets.isEmpty())
                .map(process -> process.life.parent)
                .collect(Collectors.toSet());
        processes.replaceAll(process ->
                process.pipes == null && parents.contains(process.life.pid) ? withCommand(process) : process);
        return processes;
    }

    private LocalProcess withCommand(LocalProcess hidden) {
        try {
            String command = command(root.resolve(Long.toString(hidden.life.pid)));
            return new LocalProcess(hidden.life, command, hidden.traits, hidden.ownNetwork, hidden.sockets, null);
        } catch (IOException e) {
            return hidden;
        }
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
            String[] fields = statFields(Files.readString(root.resolve(pid + "/stat"), StandardCharsets.ISO_8859_1));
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

    private static String[] statFields(String stat) {
        // The name is in brackets and may hold anything, brackets and spaces too.
        return stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
    }

    private LocalProcess read(Life life, Map<String, Map<Long, Socket>> networks) {
        Path directory = root.resolve(Long.toString(life.pid));
        try {
            Map<Path, String> descriptors = descriptors(directory);
            // A process whose first thread has ended shows none, though its other threads may use many.
            Pipes pipes = descriptors.isEmpty() ? null : pipes(descriptors);
            Set<Long> inodes = descriptors.values().stream()
                    .filter(link -> link.startsWith(SOCKET_LINK))
                    .map(ProcFs::inode)
                    .collect(Collectors.toSet());
            if (inodes.isEmpty()) {
                return new LocalProcess(life, "", traits(directory), false, List.of(), pipes);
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
            return new LocalProcess(life, command(directory), traits(directory), ownNetwork, sockets, pipes);
        } catch (IOException | DirectoryIteratorException | IndexOutOfBoundsException e) {
            return new LocalProcess(life, "", Traits.UNKNOWN, false, List.of(), null);
        }
    }

    private static Traits traits(Path directory) throws IOException {
        String stat = Files.readString(directory.resolve("stat"), StandardCharsets.ISO_8859_1);
        long caught = Files.readAllLines(directory.resolve("status"), StandardCharsets.ISO_8859_1).stream()
                .filter(line -> line.startsWith(CAUGHT_SIGNALS))
                .mapToLong(line ->
                        new BigInteger(line.substring(CAUGHT_SIGNALS.length()).strip(), 16).longValue())
                .findAny()
                .orElse(0);
        return new Traits(
                stat.substring(stat.indexOf('(') + 1, stat.lastIndexOf(')')),
                (Long.parseLong(statFields(stat)[STAT_FLAGS]) & FORKED_WITHOUT_EXEC) != 0,
                caught);
    }

    /** Each descriptor, with what it links to. */
    private static Map<Path, String> descriptors(Path directory) throws IOException {
        Map<Path, String> links = new HashMap<>();
        try (DirectoryStream<Path> descriptors = Files.newDirectoryStream(directory.resolve("fd"))) {
            for (Path descriptor : descriptors) {
                links.put(descriptor, linkOrEmpty(descriptor));
            }
        }
        return links;
    }

    private static Pipes pipes(Map<Path, String> descriptors) throws IOException {
        Pipes pipes = new Pipes(new HashSet<>(), new HashSet<>());
        for (Map.Entry<Path, String> descriptor : descriptors.entrySet()) {
            if (descriptor.getValue().startsWith(PIPE_LINK)) {
                (isWritable(descriptor.getKey()) ? pipes.written : pipes.read).add(inode(descriptor.getValue()));
            }
        }
        return pipes;
    }

    /** A link's own permissions say how its descriptor was opened. */
    private static boolean isWritable(Path descriptor) throws IOException {
        try {
            return Files.getPosixFilePermissions(descriptor, LinkOption.NOFOLLOW_LINKS)
                    .contains(PosixFilePermission.OWNER_WRITE);
        } catch (NoSuchFileException closedMeanwhile) {
            return false;
        }
    }

    private static long inode(String link) {
        return Long.parseLong(link.substring(link.indexOf('[') + 1, link.length() - 1));
    }

    private static String linkOrEmpty(Path descriptor) throws AccessDeniedException {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (AccessDeniedException hidden) {
            throw hidden;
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
