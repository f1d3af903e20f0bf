package dev.muster.internal.runs;

import static dev.muster.internal.runs.KeyShape.DEFAULT_SCOPE;

import dev.muster.internal.runs.KeyShape.Kind;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The one place that knows how PyTorch names its keys. docs/runs.md lists the shapes. It runs on every request. */
final class KeyShapes {
    static final String WORKER_COUNT_KEY = "init/";
    static final String BARRIER_PASSED_SUFFIX = ":last_worker";

    private static final String WORKER = "//worker/";
    private static final String ATTEMPT = "attempt_";
    private static final String DEFAULT_PG = "default_pg/";
    private static final String WORLD = "0//";
    private static final String BARRIER = "store_based_barrier_key:";
    private static final String ELASTIC = "/torch.rendezvous.";
    private static final String AGENT = "/torchelastic/";
    private static final String ROLE_INFO = "role_info";
    private static final List<String> DEVICES = List.of("cpu//", "cuda//", "xpu//");
    private static final int MOST_DIGITS = 9;
    private static final int SHORTEST_HASHED_NAME = 32;

    private static final KeyShape WORKER_COUNT = KeyShape.of(Kind.WORKER_COUNT, DEFAULT_SCOPE);
    private static final KeyShape KEPT = KeyShape.of(Kind.KEPT, DEFAULT_SCOPE);
    private static final KeyShape RPC = KeyShape.of(Kind.RPC, DEFAULT_SCOPE);
    private static final KeyShape DUMP_SIGNAL = KeyShape.of(Kind.DUMP_SIGNAL, DEFAULT_SCOPE);

    private final List<String> keepPrefixes;

    /** What a connection has shown of itself. The shapes of old releases are too plain to trust without it. */
    interface Speaker {
        boolean isBefore22();

        boolean hasSetGlooHost(String scope);

        boolean hasActed();
    }

    KeyShapes(List<String> keepPrefixes) {
        this.keepPrefixes = keepPrefixes;
    }

    static boolean isElastic(String launcherScope) {
        return launcherScope.startsWith(ELASTIC);
    }

    static String launcherId(String launcherScope) {
        return launcherScope.substring(isElastic(launcherScope) ? ELASTIC.length() : 1);
    }

    KeyShape of(String key, Speaker speaker) {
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
        int start = key.startsWith(DEFAULT_PG, afterWorker) ? afterWorker + DEFAULT_PG.length() : afterWorker;
        if (key.startsWith("rpc_prefix_", afterWorker)) {
            return isKept(key, 1) ? KEPT : RPC;
        }
        if (isKept(key, 1)) {
            return KEPT;
        }
        KeyShape launcher = start == 1 ? launcherKey(key) : null;
        if (launcher != null) {
            return launcher;
        }
        KeyShape group = groupKey(key, start, attempt, speaker);
        if (group != null) {
            return group;
        }
        if (isKept(key, afterWorker) || isKept(key, start) || isKept(key, skip(key, start, WORLD))) {
            return KEPT;
        }
        return start > 1 ? KeyShape.GROUP : KeyShape.APPLICATION;
    }

    private boolean isKept(String key, int at) {
        for (int i = 0; i < keepPrefixes.size(); i++) {
            if (key.startsWith(keepPrefixes.get(i), at)) {
                return true;
            }
        }
        return false;
    }

    private static @Nullable KeyShape launcherKey(String key) {
        if (key.startsWith(ELASTIC)) {
            return elasticKey(key);
        }
        int agent = key.indexOf(AGENT, 1);
        return agent < 0 ? null : agentKey(key, key.substring(0, agent), agent);
    }

    /** {@code torch.rendezvous.<id>}, or {@code torch.rendezvous.<id>.<round>/...}. */
    private static KeyShape elasticKey(String key) {
        for (int slash = key.indexOf('/', 1); slash > 0; slash = key.indexOf('/', slash + 1)) {
            int dot = slash - 1;
            while (isDigit(key.charAt(dot))) {
                dot--;
            }
            if (key.charAt(dot) == '.' && dot < slash - 1 && dot >= ELASTIC.length()) {
                String scope = key.substring(0, dot);
                if (isRest(key, slash + 1, "MASTER_ADDR")) {
                    return KeyShape.of(Kind.WORKERS_ADDRESS, scope);
                } else if (isRest(key, slash + 1, "MASTER_PORT")) {
                    return KeyShape.of(Kind.WORKERS_PORT, scope);
                }
                return key.startsWith(AGENT, slash) ? agentKey(key, scope, slash) : KeyShape.of(Kind.LAUNCHER, scope);
            }
        }
        return KeyShape.of(Kind.LAUNCHER, key);
    }

    private static KeyShape agentKey(String key, String scope, int agent) {
        int name = agent + AGENT.length();
        // Older releases write role_info0, newer ones role_info/0.
        int index = key.startsWith(ROLE_INFO, name)
                ? number(key, skip(key, name + ROLE_INFO.length(), "/"), key.length())
                : -1;
        return index < 0 ? KeyShape.of(Kind.LAUNCHER, scope) : new KeyShape(Kind.ROLE_INFO, scope, null, index, -1);
    }

    private static @Nullable KeyShape groupKey(String key, int start, int attempt, Speaker speaker) {
        int last = key.lastIndexOf('/') + 1;
        if (last == start && (isRest(key, last, "exception_dump") || isRest(key, last, "timeout_dump"))) {
            return DUMP_SIGNAL;
        }
        if (key.startsWith(BARRIER, last)) {
            return barrierKey(key, start, last, attempt, speaker);
        }
        for (int gap = key.indexOf("//", start); gap > 0; gap = key.indexOf("//", gap + 1)) {
            for (int i = 0; i < DEVICES.size(); i++) {
                if (key.startsWith(DEVICES.get(i), gap + 2)) {
                    return deviceKey(key, start, gap, gap + 2 + DEVICES.get(i).length(), attempt);
                }
            }
        }
        return speaker.isBefore22() ? bareKey(key, start, last, attempt, speaker) : null;
    }

    private static @Nullable KeyShape barrierKey(String key, int start, int last, int attempt, Speaker speaker) {
        boolean passed = key.endsWith(BARRIER_PASSED_SUFFIX) && key.indexOf(':', last + BARRIER.length()) > 0;
        int name = last + BARRIER.length();
        int end = key.length() - (passed ? BARRIER_PASSED_SUFFIX.length() : 0);
        int world = findWorld(key, start, last);
        if (world < 0 && !isGroupName(key, name, end)) {
            return null;
        }
        int number = number(key, name, end);
        // Up to 2.0 the barrier carries a count of groups, and from 2.1 the group's name.
        boolean isWorld = world < 0 && (number == 0 || (number == 1 && !passed && speaker.isBefore22()));
        return new KeyShape(
                passed ? Kind.BARRIER_PASSED : Kind.BARRIER,
                scope(key, start, world < 0 ? last : world),
                isWorld ? null : key.substring(name, end),
                -1,
                attempt);
    }

    /** {@code [prefix]0//[subgroup//]device//name}, where {@code gap} is the {@code //} before the device. */
    private static @Nullable KeyShape deviceKey(String key, int start, int gap, int name, int attempt) {
        int group = findWorld(key, start, gap + 2);
        String subgroup;
        if (group >= 0) {
            subgroup = group + WORLD.length() > gap ? null : key.substring(group + WORLD.length(), gap);
        } else {
            group = key.lastIndexOf('/', gap - 1) + 1;
            if (group < start || !isGroupName(key, group, gap)) {
                return null;
            }
            subgroup = key.substring(group, gap);
        }
        String scope = scope(key, start, group);
        int slash = key.indexOf('/', name);
        if (number(key, name, slash) >= 0) {
            int rank = number(key, skip(key, slash + 1, "rank_"), key.length());
            if (rank >= 0) {
                Kind kind = isDigit(key.charAt(slash + 1)) ? Kind.GLOO_ADDRESS : Kind.GLOO_HOST;
                return new KeyShape(kind, scope, subgroup, rank, attempt);
            }
        }
        Kind kind = key.startsWith("cpu", gap + 2) ? Kind.GROUP : ncclKind(key, name);
        return kind == Kind.GROUP ? KeyShape.of(kind, scope) : new KeyShape(kind, scope, subgroup, -1, attempt);
    }

    private static Kind ncclKind(String key, int name) {
        if (number(key, name, key.length()) >= 0) {
            return Kind.NCCL_ID;
        } else if (key.startsWith("UniqueNCCLID:", name) || key.indexOf("/nccl_storekey_", name) > 0) {
            return Kind.NCCL_ROOT_ID;
        }
        return isPair(key, name) ? Kind.NCCL_PAIR : Kind.GROUP;
    }

    /** Up to 1.13: {@code [prefix]group/context/rank} for gloo, and {@code group/counter} for NCCL. */
    private static @Nullable KeyShape bareKey(String key, int start, int last, int attempt, Speaker speaker) {
        if (last <= start) {
            return null;
        }
        int middle = key.lastIndexOf('/', last - 2) + 1;
        if (middle == start) {
            boolean nccl =
                    number(key, start, last - 1) >= 0 && (number(key, last, key.length()) >= 0 || isPair(key, last));
            // The init barrier, which these releases always use, is what tells their runs apart.
            return nccl && speaker.hasActed() ? KeyShape.GROUP : null;
        }
        int group = key.lastIndexOf('/', middle - 2) + 1;
        int rank = number(key, skip(key, last, "rank_"), key.length());
        if (rank < 0 || group < start || number(key, middle, last - 1) < 0 || !isGroupName(key, group, middle - 1)) {
            return null;
        }
        String scope = scope(key, start, group);
        boolean address = isDigit(key.charAt(last));
        if (address && !speaker.hasSetGlooHost(scope)) {
            return null;
        }
        String subgroup = number(key, group, middle - 1) == 0 ? null : key.substring(group, middle - 1);
        return new KeyShape(address ? Kind.GLOO_ADDRESS : Kind.GLOO_HOST, scope, subgroup, rank, attempt);
    }

    /** Where the default group's own prefix, {@code 0//}, begins, if it ends by {@code limit}; else -1. */
    private static int findWorld(String key, int start, int limit) {
        int slash = key.indexOf("/" + WORLD, start - 1);
        return slash >= 0 && slash + 1 + WORLD.length() <= limit ? slash + 1 : -1;
    }

    private static String scope(String key, int start, int group) {
        return group == start ? DEFAULT_SCOPE : key.substring(1, group);
    }

    /** A counter or a hash. */
    private static boolean isGroupName(String key, int from, int to) {
        if (to - from < SHORTEST_HASHED_NAME) {
            return number(key, from, to) >= 0;
        }
        return key.substring(from, to).chars().allMatch(c -> isDigit((char) c) || (c >= 'a' && c <= 'f'));
    }

    private static boolean isPair(String key, int from) {
        int colon = key.indexOf(':', from);
        return number(key, from, colon) >= 0 && number(key, colon + 1, key.length()) >= 0;
    }

    /** The decimal number that fills the range, or -1. */
    private static int number(String key, int from, int to) {
        if (to <= from || to - from > MOST_DIGITS) {
            return -1;
        }
        int value = 0;
        for (int at = from; at < to; at++) {
            if (!isDigit(key.charAt(at))) {
                return -1;
            }
            value = value * 10 + key.charAt(at) - '0';
        }
        return value;
    }

    private static boolean isDigit(char character) {
        return character >= '0' && character <= '9';
    }

    private static boolean isRest(String key, int from, String rest) {
        return key.length() - from == rest.length() && key.startsWith(rest, from);
    }

    private static int skip(String key, int at, String optional) {
        return key.startsWith(optional, at) ? at + optional.length() : at;
    }
}
