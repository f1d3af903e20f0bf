package dev.muster.internal.core.torch;

import static dev.muster.internal.core.torch.KeyShape.DEFAULT_PREFIX;
import static dev.muster.internal.core.torch.KeyText.number;
import static dev.muster.internal.core.torch.KeyText.skip;

import dev.muster.internal.core.torch.KeyShape.Kind;
import dev.muster.internal.core.torch.KeyShape.Root;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Tells what a key means to PyTorch. docs/internals/runs.md lists the shapes. */
public final class KeyClassifier {
    public static final String WORKER_COUNT_KEY = "init/";
    private static final KeyShape DEFAULT_STORE =
            new KeyShape(Kind.DEFAULT_STORE, DEFAULT_PREFIX, null, -1, -1, Root.DEFAULT_PG);

    private static final String WORKER = "//worker/";
    private static final String ATTEMPT = "attempt_";
    private static final KeyShape WORKER_COUNT = KeyShape.of(Kind.WORKER_COUNT, DEFAULT_PREFIX);
    private static final KeyShape KEPT = KeyShape.of(Kind.KEPT, DEFAULT_PREFIX);
    private static final KeyShape RPC = KeyShape.of(Kind.RPC, DEFAULT_PREFIX);

    private final List<String> keepPrefixes;

    /** What a connection has shown of itself. Old releases name some keys differently. */
    public interface Speaker {
        boolean isBefore22();

        @Nullable
        String lastGlooHostKey();

        /**
         * The name that the connection's PyTorch gives a plug-in's device. It is null unless the connection was
         * declared, so a value also means that its run is known and not inferred.
         */
        default @Nullable String declaredDevice() {
            return null;
        }
    }

    public KeyClassifier(List<String> keepPrefixes) {
        this.keepPrefixes = keepPrefixes;
    }

    public KeyShape shapeOf(String key, Speaker speaker) {
        if (!key.startsWith("/")) {
            return key.equals(WORKER_COUNT_KEY) ? WORKER_COUNT : KeyShape.APPLICATION;
        }
        int afterWorker = 1;
        int attempt = -1;
        if (key.startsWith(WORKER)) {
            afterWorker = WORKER.length();
            if (key.startsWith(ATTEMPT, afterWorker)) {
                int slash = key.indexOf('/', afterWorker);
                attempt = number(key, afterWorker + ATTEMPT.length(), slash);
                afterWorker = attempt < 0 ? afterWorker : slash + 1;
            }
        }
        if (key.startsWith("rpc_prefix_", afterWorker)) {
            return isKept(key, 1, 1) ? KEPT : RPC;
        }
        int start = skip(key, afterWorker, "default_pg/");
        Root underWorker = start > afterWorker ? Root.WORKER_AND_DEFAULT_PG : Root.WORKER;
        GroupKeys group = new GroupKeys(
                key, start, attempt, afterWorker > 1 ? underWorker : start > 1 ? Root.DEFAULT_PG : Root.NONE);
        KeyShape shape = start == 1 ? LauncherKeys.shapeOf(key) : null;
        if (shape == null) {
            shape = group.known(speaker);
        }
        if (shape != null) {
            return shape;
        }
        shape = group.ofUnknownDevice(speaker);
        int own = skip(key, start, GroupKeys.WORLD);
        int reach = start > 1 || shape != null ? own : 1;
        if (isKept(key, 1, reach)
                || isKept(key, afterWorker, reach)
                || isKept(key, start, reach)
                || isKept(key, own, reach)) {
            return KEPT;
        }
        return shape != null ? shape : start > 1 ? DEFAULT_STORE : KeyShape.APPLICATION;
    }

    /** A prefix must reach into the part that the program wrote, or {@code default} would keep all of default_pg. */
    private boolean isKept(String key, int at, int reach) {
        for (int i = 0; i < keepPrefixes.size(); i++) {
            if (at + keepPrefixes.get(i).length() > reach && key.startsWith(keepPrefixes.get(i), at)) {
                return true;
            }
        }
        return false;
    }
}
