package dev.muster.internal.node.process;

import com.sun.jna.Function;
import com.sun.jna.Pointer;
import java.io.File;
import java.util.stream.Stream;

/** How jstack and jcmd reach a JVM: they leave a file, and send QUIT. That QUIT is not meant for the command. */
final class JvmAttach {
    /** The tools give up after ten seconds. An older file was left by one that was killed. */
    private static final long FRESH_MILLIS = 60_000;

    private static final int SIGACTION_WORDS = 32;
    private static final long SELF = ProcessHandle.current().pid();

    private final long jvmHandler;

    /** Make it before QUIT is trapped. */
    JvmAttach() {
        long[] action = new long[SIGACTION_WORDS];
        jvmHandler = Libc.sigaction(Signals.QUIT, null, action) == 0 ? action[0] : Libc.SIG_DFL;
    }

    /** Removes the attach socket. A normal JVM exit would do this, but the agent ends with {@code _exit}. */
    static void removeSocket() {
        new File("/tmp/.java_pid" + SELF).delete();
    }

    boolean isRequested() {
        return Stream.of("/proc/self/cwd", "/tmp")
                .map(folder -> new File(folder, ".attach_pid" + SELF).lastModified())
                .anyMatch(written -> Math.abs(System.currentTimeMillis() - written) < FRESH_MILLIS);
    }

    /** Has the JVM do what it would have done on that QUIT, which is to open a socket for the tool. */
    void accept() {
        if (jvmHandler != Libc.SIG_DFL && jvmHandler != Libc.SIG_IGN) {
            Function.getFunction(new Pointer(jvmHandler)).invokeVoid(new Object[] {Signals.QUIT, null, null});
        }
    }
}
