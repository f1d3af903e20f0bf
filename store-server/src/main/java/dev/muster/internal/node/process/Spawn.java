package dev.muster.internal.node.process;

import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;

/** How a child is to start. {@link ProcessBuilder} would close its descriptors, and recode its arguments. */
final class Spawn implements AutoCloseable {
    private static final int SET_DEFAULT_SIGNALS = 0x04;
    private static final int SET_SIGNAL_MASK = 0x08;
    private static final int NEW_SESSION = 0x80;
    private static final int WRITE_ONLY = 1;
    private static final int RLIMIT_NOFILE = 7;
    /** More than any C library's opaque structures take. */
    private static final int STRUCTURE_BYTES = 1024;
    /** Other threads may open descriptors meanwhile, which take the lowest free numbers. */
    private static final int SPARE_DESCRIPTORS = 32;

    private final List<Memory> allocated = new ArrayList<>();
    private final Pointer actions = allocate(STRUCTURE_BYTES);
    private final Pointer attributes = allocate(STRUCTURE_BYTES);
    private final Pointer environment;
    private final OptionalLong openFiles;

    /** The pid, or else the errno. */
    record Result(int pid, int error) {}

    private Spawn(Environment variables, long blocked, long ignored, int flags, OptionalLong openFiles) {
        this.environment = array(variables.words());
        this.openFiles = openFiles;
        Libc.posix_spawn_file_actions_init(actions);
        Libc.posix_spawnattr_init(attributes);
        Libc.posix_spawnattr_setsigmask(attributes, Signals.forC(blocked));
        Libc.posix_spawnattr_setsigdefault(attributes, Signals.forC(~ignored));
        Libc.posix_spawnattr_setflags(attributes, (short) (SET_DEFAULT_SIGNALS | SET_SIGNAL_MASK | flags));
    }

    /** Signals that it is to ignore must be ignored by this process at the start. */
    static Spawn ofCommand(Inheritance inheritance, Environment variables) {
        Spawn spawn = new Spawn(variables, 0, inheritance.ignoredSignals(), 0, inheritance.openFiles());
        spawn.closeAllBut(inheritance.descriptors());
        return spawn;
    }

    /** It reads the descriptor, and holds nothing of the user's. */
    static Spawn ofHelper(int input, Environment variables, long blocked, boolean ownSession) {
        Spawn spawn = new Spawn(variables, blocked, 0, ownSession ? NEW_SESSION : 0, OptionalLong.empty());
        Libc.posix_spawn_file_actions_adddup2(spawn.actions, input, 0);
        Libc.posix_spawn_file_actions_addopen(spawn.actions, 1, spawn.string("/dev/null"), WRITE_ONLY, 0);
        Libc.posix_spawn_file_actions_adddup2(spawn.actions, 1, 2);
        spawn.closeAllBut(Set.of(0, 1, 2));
        return spawn;
    }

    Result start(String path, List<String> arguments) {
        Pointer words = array(arguments);
        int[] pid = new int[1];
        long[] own = new long[2];
        // posix_spawn cannot set a limit, so this process briefly takes on the child's limit for it to inherit.
        boolean lowered = openFiles.isPresent()
                && Libc.getrlimit(RLIMIT_NOFILE, own) == 0
                && Libc.setrlimit(RLIMIT_NOFILE, new long[] {openFiles.getAsLong(), own[1]}) == 0;
        int error = Libc.posix_spawn(pid, RawText.forC(path), actions, attributes, words, environment);
        if (lowered) {
            Libc.setrlimit(RLIMIT_NOFILE, own);
        }
        return new Result(pid[0], error);
    }

    @Override
    public void close() {
        Libc.posix_spawn_file_actions_destroy(actions);
        allocated.forEach(Memory::close);
    }

    private void closeAllBut(Set<Integer> kept) {
        Set<Integer> closed = new HashSet<>(Inheritance.openDescriptors());
        long end = Math.min(closed.size() + SPARE_DESCRIPTORS, openFiles.orElse(Long.MAX_VALUE));
        for (int descriptor = 0; descriptor < end; descriptor++) {
            closed.add(descriptor);
        }
        closed.removeAll(kept);
        closed.forEach(descriptor -> Libc.posix_spawn_file_actions_addclose(actions, descriptor));
    }

    private Pointer array(List<String> words) {
        Pointer array = allocate((words.size() + 1) * Native.POINTER_SIZE);
        for (int i = 0; i < words.size(); i++) {
            array.setPointer((long) i * Native.POINTER_SIZE, string(words.get(i)));
        }
        return array;
    }

    private Pointer string(String raw) {
        byte[] bytes = RawText.forC(raw);
        Pointer string = allocate(bytes.length);
        string.write(0, bytes, 0, bytes.length);
        return string;
    }

    private Pointer allocate(int bytes) {
        Memory memory = new Memory(bytes);
        memory.clear();
        allocated.add(memory);
        return memory;
    }
}
