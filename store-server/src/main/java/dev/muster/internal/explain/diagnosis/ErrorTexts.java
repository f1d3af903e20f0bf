package dev.muster.internal.explain.diagnosis;

import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What the text of a rank's error says of its cause. These are opinions, so any release may change them. */
public final class ErrorTexts {
    /** The error of a rank that ended without a word. */
    public static final String SILENT_END = "it was killed, or crashed outside Python";

    /** It follows the words for such an end, if the rank had stalled. */
    public static final String IN_A_WAIT = ", while it waited for its peers";

    public static final String KILLED_BY = "it was killed by ";
    public static final String EXITED_WITH = "it exited with ";
    public static final String OUT_OF_MEMORY = "it ran out of memory, and the kernel killed it with SIGKILL";

    /** What each rank of a run that has hung is said to leave with, whether it hung or only waited. */
    public static final String ENDED_FOR_A_HANG = "it was ended by --hang-timeout";

    /** As gloo and NCCL word it. */
    private static final List<String> LOST_PEER = List.of(
            "reset by peer",
            "closed by peer",
            "closed by remote peer",
            "broken pipe",
            "remote process exited",
            "ncclremoteerror",
            "socket closed");

    private static final List<String> GAVE_UP_ON_PEER = List.of(
            "ms for recv operation",
            "ms for send operation",
            "timeout caused pair closure",
            "failed to pass monitoredbarrier",
            "operation timed out!",
            "collective operation timeout");

    /** As PyTorch's stores and inits word it. */
    private static final List<String> GAVE_UP_ON_STORE = List.of(
            "wait timeout after",
            "barrier timeout after",
            "timeout waiting for key",
            "socket timeout",
            "timed out initializing process group",
            "waiting for clients",
            "client socket has timed out",
            "connect() timed out",
            "connect timeout");

    private static final List<String> LOST_STORE_OR_WAY = List.of(
            "failed to recv",
            "failed to send",
            "connection to the store was closed",
            "client socket has failed",
            "connectfullmesh failed",
            "connection refused",
            "communicator was aborted",
            "muster: the ");

    /** A download of the program's own may be "reset by peer" too, but raises another class. */
    private static final Pattern OF_PYTORCH =
            Pattern.compile("(RuntimeError|TimeoutError: The client socket|(torch\\.[\\w.]+\\.)?Dist\\w*Error)");

    /** A program may wrap that error in a RuntimeError, but PyTorch's own never quote Python's sockets or a loader. */
    private static final Pattern OF_THE_PROGRAM =
            Pattern.compile("RuntimeError(?!.*(?i:gloo|nccl|c10d)).*(\\[Errno \\d|in DataLoader worker)");

    /** PyTorch compares the ranks, and raises these in whichever notices. */
    private static final List<String> DISAGREEMENTS = List.of(
            "appears not to match sizes of the same param",
            "appears not to match strides of the same param",
            "DDP expects same model across all ranks",
            "Detected mismatch between collectives");

    private static final Pattern OF_A_TIME_LIMIT = Pattern.compile("(?i)timed? ?out|deadline");

    private static final String A_PEER =
            "\\b(a peer|(another|other|some|at least one) (rank|worker|process)(s|es)?)\\b";
    private static final String TROUBLE = "\\b(fail|crash|error|exception|raised)";

    /** It is matched after the error's class, whose name would pass for the trouble. */
    private static final Pattern OF_A_PEERS_FAILURE = Pattern.compile(
            "(?i):.*(" + A_PEER + ".{0,30}" + TROUBLE + "|" + TROUBLE + ".{0,30} (on|in) " + A_PEER + ")");

    private ErrorTexts() {}

    /** Whether the rank had no chance to say where it was. */
    public static boolean isSuddenDeath(String error) {
        return Stream.of(KILLED_BY, SILENT_END, OUT_OF_MEMORY).anyMatch(error::startsWith);
    }

    /** Whether a rank gets this error because a peer has gone. */
    public static boolean isFollowOn(String error) {
        return LOST_PEER.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains);
    }

    /** Whether the rank only waited in vain for a peer, in a collective. */
    public static boolean isCollectiveTimeout(String error) {
        return GAVE_UP_ON_PEER.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains);
    }

    /** Whether the rank only waited in vain, in a collective or for its store. */
    public static boolean isTimeout(String error) {
        return isPyTorchs(error)
                && (isCollectiveTimeout(error)
                        || GAVE_UP_ON_STORE.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains));
    }

    /** Whether it tells of any time limit, which may be one of the program's own. */
    public static boolean speaksOfATimeLimit(String error) {
        return OF_A_TIME_LIMIT.matcher(error).find();
    }

    /** Whether the program says that another rank has failed, as one does that shares a flag so that all stop together. */
    public static boolean passesOnAPeersFailure(String error) {
        return OF_A_PEERS_FAILURE.matcher(error).find();
    }

    /** Whether PyTorch raises this in a rank for what has befallen another, or its store. */
    public static boolean isVictims(String error) {
        return isTimeout(error)
                || (isPyTorchs(error)
                        && (isFollowOn(error)
                                || LOST_STORE_OR_WAY.stream().anyMatch(error.toLowerCase(Locale.ROOT)::contains)));
    }

    /** NCCL has no error to raise in a rank that waits too long, so its watchdog aborts the process. */
    public static boolean mayBeWatchdogsAbort(String error) {
        return error.equals(SILENT_END + IN_A_WAIT) || error.equals(KILLED_BY + "SIGABRT" + IN_A_WAIT);
    }

    /** Whether gloo never reached its peers. */
    public static boolean isFailureToConnect(String error) {
        return error.contains("connectFullMesh failed");
    }

    /** Whether the rank has only found that it differs from another. */
    public static boolean isDisagreement(String error) {
        return DISAGREEMENTS.stream().anyMatch(error::contains);
    }

    private static boolean isPyTorchs(String error) {
        return OF_PYTORCH.matcher(error).lookingAt()
                && !OF_THE_PROGRAM.matcher(error).lookingAt();
    }
}
