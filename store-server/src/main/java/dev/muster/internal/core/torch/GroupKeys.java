package dev.muster.internal.core.torch;

import static dev.muster.internal.core.torch.KeyShape.DEFAULT_PREFIX;
import static dev.muster.internal.core.torch.KeyText.isDigit;
import static dev.muster.internal.core.torch.KeyText.isGroupName;
import static dev.muster.internal.core.torch.KeyText.isPair;
import static dev.muster.internal.core.torch.KeyText.isRest;
import static dev.muster.internal.core.torch.KeyText.number;
import static dev.muster.internal.core.torch.KeyText.skip;

import dev.muster.internal.core.torch.KeyShape.Kind;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads one key as that of a process group. Each method returns null if the key is not of its form.
 *
 * @param start where the key goes on after the prefixes that a rendezvous adds
 */
record GroupKeys(String key, int start, int attempt, KeyShape.Root root) {
    static final String WORLD = "0//";
    private static final String BARRIER = "store_based_barrier_key:";
    private static final String BARRIER_PASSED = ":last_worker";
    /** TORCH_DISTRIBUTED_DEBUG=DETAIL puts a gloo group beside each group. */
    private static final String DEBUG_WRAPPER = "pg_wrapper:";

    private static final String NCCL2_ID = "nccl_storekey_";
    /** Their ids are known to be written once. Other devices' keys are {@link Kind#BACKEND}. */
    private static final List<String> DEVICES =
            List.of("cpu//", "cuda//", "xpu//", "npu//", "hpu//", "mtia//", "musa//", "mlu//", "xla//");

    private static final List<String> RARE_DEVICES =
            List.of("hip", "ipu", "lazy", "maia", "meta", "mps", "ve", "vulkan");

    /** The names that only PyTorch would use. */
    @Nullable
    KeyShape known(KeyClassifier.Speaker speaker) {
        int last = key.lastIndexOf('/') + 1;
        if (last == start && (isRest(key, last, "exception_dump") || isRest(key, last, "timeout_dump"))) {
            return shape(Kind.FAILURE_SIGNAL, start, null, -1);
        } else if (key.startsWith(BARRIER, last)) {
            return barrier(last, speaker);
        }
        for (int gap = key.indexOf("//", start); gap > 0; gap = key.indexOf("//", gap + 1)) {
            for (int i = 0; i < DEVICES.size(); i++) {
                if (key.startsWith(DEVICES.get(i), gap + 2)) {
                    return ofDevice(gap, gap + 2 + DEVICES.get(i).length(), speaker);
                }
            }
        }
        return speaker.isBefore22() && last > start ? withoutDevice(last, speaker) : null;
    }

    /** {@code 0//[subgroup//]device//name}, for a device of any name that the speaker's PyTorch may have. */
    @Nullable
    KeyShape ofUnknownDevice(KeyClassifier.Speaker speaker) {
        int first = start + WORLD.length();
        int gap = key.startsWith(WORLD, start) ? key.indexOf("//", first) : -1;
        if (gap < 0) {
            return null;
        }
        String subgroup = isGroupName(key, first, gap) ? key.substring(first, gap) : null;
        int device = subgroup == null ? first : gap + 2;
        int end = key.indexOf("//", device);
        if (end <= device
                || !key.substring(device, end).chars().allMatch(c -> (c >= 'a' && c <= 'z') || isDigit((char) c))) {
            return null;
        }
        String declared = speaker.declaredDevice();
        String name = key.substring(device, end);
        if (declared != null && !name.equals(declared) && !RARE_DEVICES.contains(name)) {
            return null;
        }
        return shape(Kind.BACKEND, start, subgroup, isRest(key, end + 2, "0") ? 0 : -1);
    }

    private @Nullable KeyShape barrier(int last, KeyClassifier.Speaker speaker) {
        int name = last + BARRIER.length();
        boolean passed = key.endsWith(BARRIER_PASSED) && key.indexOf(':', name) > 0;
        int end = key.length() - (passed ? BARRIER_PASSED.length() : 0);
        int world = findWorld(last);
        if (world < 0 && !isGroupName(key, name, end)) {
            return null;
        }
        int number = number(key, name, end);
        // Up to 2.0 the barrier carries a count of groups, and from 2.1 the group's name.
        boolean isWorld = world < 0 && (number == 0 || (number == 1 && !passed && speaker.isBefore22()));
        return shape(
                passed ? Kind.BARRIER_PASSED : Kind.BARRIER,
                world < 0 ? last : world,
                isWorld ? null : key.substring(name, end),
                -1);
    }

    /** {@code [prefix]0//[subgroup//]device//name}, where {@code gap} is the {@code //} before the device. */
    private @Nullable KeyShape ofDevice(int gap, int name, KeyClassifier.Speaker speaker) {
        int world = findWorld(gap + 2);
        int group = world >= 0 ? world : key.lastIndexOf('/', gap - 1) + 1;
        if (world < 0 && (group < start || !isGroupName(key, group, gap))) {
            return null;
        }
        int subgroupAt = world >= 0 ? world + WORLD.length() : group;
        String subgroup = subgroupAt > gap ? null : key.substring(subgroupAt, gap);

        // A group split from another is named after its parent, with a colon.
        if (subgroup != null
                && !isGroupName(subgroup, 0, subgroup.contains(":") ? subgroup.indexOf(':') : subgroup.length())) {
            return null;
        }

        int context = key.startsWith(DEBUG_WRAPPER, name) ? key.indexOf('/', name) + 1 : name;
        int slash = key.indexOf('/', context);
        int rank = number(key, context, slash) < 0 ? -1 : number(key, skip(key, slash + 1, "rank_"), key.length());
        boolean cpu = key.startsWith("cpu", gap + 2);
        if (rank >= 0) {
            return shape(isDigit(key.charAt(slash + 1)) ? Kind.GLOO_ADDRESS : Kind.GLOO_HOST, group, subgroup, rank);
        } else if (isRest(key, name, "SEQ_NUM_STORE_KEY") && speaker.declaredDevice() == null) {
            // NCCL shares it before any key that tells which run it is in, so it cannot be a run's.
            return cpu ? shape(Kind.DEFAULT_STORE, start, null, -1) : KeyShape.APPLICATION;
        } else if (key.startsWith("remote_error:", name) || key.startsWith("NCCLABORTEDCOMM:", name)) {
            return shape(Kind.FAILURE_SIGNAL, group, subgroup, -1);
        }
        KeyShape id = cpu ? null : id(group, subgroup, name);
        // Any other name could be a program's own, unless it lies where PyTorch puts a backend's keys.
        return id != null || world != start ? id : shape(Kind.BACKEND, group, subgroup, -1);
    }

    private @Nullable KeyShape id(int group, @Nullable String subgroup, int name) {
        int last = key.lastIndexOf('/') + 1;
        if (number(key, name, key.length()) >= 0) {
            return shape(Kind.GROUP_ID, group, subgroup, 0);
        } else if (key.startsWith("UniqueNCCLID:", name)) {
            // A large group has several ids, each from another rank. The first is rank 0's.
            return shape(Kind.GROUP_ID, group, subgroup, key.endsWith(":0") ? 0 : -1);
        } else if (key.startsWith(NCCL2_ID, last)) {
            boolean first = key.indexOf('_', last + NCCL2_ID.length()) < 0 || key.endsWith("_0");
            return shape(Kind.GROUP_ID, group, subgroup, first ? 0 : -1);
        }
        return isPair(key, name) ? shape(Kind.PAIR_ID, group, subgroup, -1) : null;
    }

    /** Up to 1.13: {@code [prefix]group/context/rank} for gloo, and {@code group/name} for the rest. */
    private @Nullable KeyShape withoutDevice(int last, KeyClassifier.Speaker speaker) {
        int middle = key.lastIndexOf('/', last - 2) + 1;
        if (middle == start) {
            if (number(key, start, last - 1) < 0) {
                return null;
            } else if (key.startsWith("NCCLABORTEDCOMM:", last)) {
                return shape(Kind.FAILURE_SIGNAL, start, null, -1);
            } else if (isRest(key, last, "SEQ_NUM_STORE_KEY")) {
                return speaker.declaredDevice() == null ? KeyShape.APPLICATION : shape(Kind.BACKEND, start, null, -1);
            }
            // This is an NCCL id, or a program's own key. The default store's lifetime suits both, except under
            // `muster run`, where that store outlives a restart, so the key goes with the run.
            return number(key, last, key.length()) >= 0 || isPair(key, last)
                    ? shape(speaker.declaredDevice() == null ? Kind.DEFAULT_STORE : Kind.BACKEND, start, null, -1)
                    : null;
        }
        int group = key.lastIndexOf('/', middle - 2) + 1;
        int name = skip(key, group, DEBUG_WRAPPER);
        int rank = number(key, skip(key, last, "rank_"), key.length());
        if (rank < 0 || group < start || number(key, middle, last - 1) < 0 || !isGroupName(key, name, middle - 1)) {
            return null;
        }
        boolean address = isDigit(key.charAt(last));
        String host = speaker.lastGlooHostKey();
        // A program's own key could also be three numbers, so trust it only if gloo has just set rank_N beside it.
        boolean followsHost = host != null && key.regionMatches(0, host, 0, last) && host.startsWith("rank_", last);
        // PyTorch 1.8 sets no rank_N. For a declared rank a wrong guess cannot split a run, so it is enough that the
        // key is exactly where 1.8 puts an address.
        boolean isWhere18PutsIt = speaker.declaredDevice() != null && group == 1 && number(key, middle, last - 1) == 0;
        if (address && !followsHost && !isWhere18PutsIt) {
            return null;
        }
        String subgroup = number(key, name, middle - 1) == 0 ? null : key.substring(name, middle - 1);
        return shape(address ? Kind.GLOO_ADDRESS : Kind.GLOO_HOST, group, subgroup, rank);
    }

    /** Where the default group's own prefix begins, if it ends by {@code limit}; else -1. */
    private int findWorld(int limit) {
        int slash = key.indexOf("/" + WORLD, start - 1);
        return slash >= 0 && slash + 1 + WORLD.length() <= limit ? slash + 1 : -1;
    }

    private KeyShape shape(Kind kind, int group, @Nullable String subgroup, int rank) {
        return new KeyShape(
                kind, group == start ? DEFAULT_PREFIX : key.substring(1, group), subgroup, rank, attempt, root);
    }
}
