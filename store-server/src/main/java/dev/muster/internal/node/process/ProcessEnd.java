package dev.muster.internal.node.process;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Finds out how one process of the command ends. Only its parent is told that, and the parent is seldom this JVM. So the
 * kernel is asked too: /proc has it until the process is reaped, and from Linux 6.15 a pidfd has it afterwards.
 */
public final class ProcessEnd implements AutoCloseable {
    private static final long PIDFD_OPEN = 434;
    private static final long PIDFD_GET_INFO = 0xC040FF0BL;
    private static final int INFO_OF_EXIT = 1 << 3;
    /** The kernel's {@code pidfd_info}, in ints. It begins with a mask of what is asked for, and ends with the status. */
    private static final int INFO_INTS = 16;

    private final long pid;
    private final Children children;
    private final long startTicks;
    private int descriptor;
    private Supervisor.@Nullable Exit exit;

    ProcessEnd(long pid, Children children) {
        this.pid = pid;
        this.children = children;
        this.descriptor = (int) Libc.syscall(PIDFD_OPEN, pid, 0);
        Proc process = Proc.of(pid);
        this.startTicks = process == null ? -1 : process.startTicks();
        if (process != null) {
            // That of an earlier process with this pid.
            children.takeExitOf(pid);
        }
    }

    /** Its parent's word. */
    public void reaped(Supervisor.Exit told) {
        exit = told;
    }

    /** Whether it has ended, or is far enough on its way for its status to be fixed. */
    public boolean isOver() {
        if (exit != null) {
            return true;
        }
        Proc process = Proc.of(pid);
        if (process == null || process.startTicks() != startTicks) {
            exit = Optional.ofNullable(children.takeExitOf(pid)).orElseGet(this::askPidfd);
            return true;
        } else if (process.waitStatus() != 0) {
            exit = Supervisor.Exit.ofWaitStatus(process.waitStatus());
        }
        return exit != null || process.dead();
    }

    /** Null while it runs, and if nobody could say. */
    public Supervisor.@Nullable Exit exit() {
        return isOver() ? exit : null;
    }

    @Override
    public void close() {
        if (descriptor >= 0) {
            Libc.close(descriptor);
            descriptor = -1;
        }
    }

    private Supervisor.@Nullable Exit askPidfd() {
        int[] info = new int[INFO_INTS];
        info[0] = INFO_OF_EXIT;
        boolean knows =
                descriptor >= 0 && Libc.ioctl(descriptor, PIDFD_GET_INFO, info) == 0 && (info[0] & INFO_OF_EXIT) != 0;
        return knows ? Supervisor.Exit.ofWaitStatus(info[INFO_INTS - 1]) : null;
    }
}
