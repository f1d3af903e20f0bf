package dev.muster.internal.node.process;

import java.util.List;
import java.util.stream.IntStream;

/** Signal numbers, and sets of them as the kernel writes them: bit N - 1 stands for signal N. */
final class Signals {
    static final int HUP = 1;
    static final int INT = 2;
    static final int QUIT = 3;
    static final int ILL = 4;
    static final int ABRT = 6;
    static final int BUS = 7;
    static final int FPE = 8;
    static final int KILL = 9;
    static final int USR1 = 10;
    static final int SEGV = 11;
    static final int USR2 = 12;
    static final int PIPE = 13;
    static final int ALRM = 14;
    static final int TERM = 15;
    static final int STKFLT = 16;
    static final int CHLD = 17;
    static final int STOP = 19;
    static final int URG = 23;
    static final int XCPU = 24;
    static final int XFSZ = 25;
    static final int VTALRM = 26;
    static final int PROF = 27;
    static final int WINCH = 28;
    static final int IO = 29;
    static final int PWR = 30;

    static final long ALL = -1;
    static final long STOPPING = setOf(HUP, INT, QUIT, TERM);
    /** The C library has the real-time signals below these, and the JDK some above. */
    private static final long REAL_TIME = setOf(IntStream.rangeClosed(35, 60).toArray());
    /** The JVM needs USR2 only for profilers that suspend its threads. */
    static final long RELAYED =
            STOPPING | REAL_TIME | setOf(ABRT, USR1, USR2, ALRM, STKFLT, URG, XCPU, VTALRM, PROF, WINCH, IO, PWR);

    private static final List<String> NAMES = List.of("""
            HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
            CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS""".split("\\s+"));

    private Signals() {}

    static String nameOf(int signal) {
        return signal >= 1 && signal <= NAMES.size() ? "SIG" + NAMES.get(signal - 1) : "signal " + signal;
    }

    static long setOf(int... signals) {
        long set = 0;
        for (int signal : signals) {
            set |= 1L << (signal - 1);
        }
        return set;
    }

    static int[] in(long set) {
        return IntStream.rangeClosed(1, Long.SIZE)
                .filter(signal -> (set & setOf(signal)) != 0)
                .toArray();
    }

    /** As a {@code sigset_t}. */
    static long[] forC(long set) {
        long[] words = new long[16];
        words[0] = set;
        return words;
    }
}
