package dev.muster.internal.node.process;

import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The C library. Numbers and sizes are those of Linux on x86-64 and AArch64, where they are the same. */
final class Libc {
    static final int EPERM = 1;
    static final int ENOENT = 2;
    static final int EINTR = 4;
    static final int ENOEXEC = 8;
    static final int EAGAIN = 11;
    static final int EACCES = 13;

    static final long SIG_DFL = 0;
    static final long SIG_IGN = 1;

    static {
        // JNA would unpack itself in the home folder, and start ldconfig to find libraries that are not needed.
        System.getProperties().putIfAbsent("jna.tmpdir", folderForCode());
        System.getProperties().putIfAbsent("jna.platform.library.path", "");
        Native.register(Libc.class, NativeLibrary.getProcess());
    }

    private Libc() {}

    static int errno() {
        return Native.getLastError();
    }

    static long addressOf(String function) {
        return Pointer.nativeValue(NativeLibrary.getProcess().getFunction(function));
    }

    /** Some clusters mount /tmp with noexec. */
    private static String folderForCode() {
        String usual = System.getProperty("java.io.tmpdir");
        for (String folder : List.of(usual, System.getenv().getOrDefault("TMPDIR", usual), "/dev/shm", "/var/tmp")) {
            try {
                Path probe = Files.createTempFile(Path.of(folder), "muster", null);
                boolean fits = probe.toFile().setExecutable(true) && Files.isExecutable(probe);
                Files.delete(probe);
                if (fits) {
                    return folder;
                }
            } catch (IOException | InvalidPathException e) {
                // The next may do.
            }
        }
        return usual;
    }

    static native int posix_spawn(
            int[] pid, byte[] path, Pointer actions, Pointer attributes, Pointer arguments, Pointer environment);

    static native int posix_spawn_file_actions_init(Pointer actions);

    static native int posix_spawn_file_actions_destroy(Pointer actions);

    static native int posix_spawn_file_actions_addclose(Pointer actions, int descriptor);

    static native int posix_spawn_file_actions_adddup2(Pointer actions, int from, int to);

    static native int posix_spawn_file_actions_addopen(
            Pointer actions, int descriptor, Pointer path, int flags, int mode);

    static native int posix_spawnattr_init(Pointer attributes);

    static native int posix_spawnattr_setflags(Pointer attributes, short flags);

    static native int posix_spawnattr_setsigmask(Pointer attributes, long[] signals);

    static native int posix_spawnattr_setsigdefault(Pointer attributes, long[] signals);

    static native int waitid(int kind, int id, byte[] info, int options);

    static native int waitpid(int pid, int[] status, int options);

    static native int kill(int pid, int signal);

    static native int raise(int signal);

    static native long signal(int signal, long handler);

    static native int sigaction(int signal, @Nullable Pointer action, long[] old);

    static native int pthread_sigmask(int how, long[] signals, @Nullable Pointer old);

    static native int getpgid(int pid);

    static native int prctl(int option, long second, long third, long fourth, long fifth);

    static native int getrlimit(int resource, long[] softAndHard);

    static native int setrlimit(int resource, long[] softAndHard);

    static native int pipe2(int[] ends, int flags);

    static native int fcntl(int descriptor, int command, long argument);

    static native int access(byte[] path, int mode);

    static native int open(byte[] path, int flags);

    static native long read(int descriptor, byte[] bytes, long count);

    static native long write(int descriptor, byte[] bytes, long count);

    static native long syscall(long number, long first, long second);

    static native int ioctl(int descriptor, long request, int[] argument);

    static native int close(int descriptor);

    static native String strerror(int errno);

    static native void _exit(int status);
}
