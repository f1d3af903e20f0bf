package dev.muster.internal.core.torch;

import static dev.muster.internal.core.torch.KeyText.isDigit;
import static dev.muster.internal.core.torch.KeyText.isRest;
import static dev.muster.internal.core.torch.KeyText.number;
import static dev.muster.internal.core.torch.KeyText.skip;

import dev.muster.internal.core.torch.KeyShape.Kind;
import org.jspecify.annotations.Nullable;

/** The keys of torchrun's agents. */
public final class LauncherKeys {
    private static final String ELASTIC = "/torch.rendezvous.";
    private static final String AGENT = "/torchelastic/";
    private static final String ROLE_INFO = "role_info";
    private static final String ASSIGNED_RANKS = "assigned_ranks/";
    private static final String FINISHED = ".FIN";
    private static final String EXIT_BARRIER = "agent/terminal_state";

    private LauncherKeys() {}

    /** From 1.12 to 2.3 an agent sets this once it has read every announcement, and agent 0 waits for it. */
    public static String finishedAfter(String announcement) {
        return announcement + FINISHED;
    }

    /** Whether an agent whose workers have finished waits on it for those of the other nodes. */
    public static boolean isExitBarrier(String key) {
        return key.contains(AGENT + EXIT_BARRIER);
    }

    /** The node rank whose agent sets this key before the workers start, or -1 if it is no such key. */
    public static int awaitedNode(String key) {
        if (key.contains(AGENT + ASSIGNED_RANKS) || key.endsWith("/MASTER_ADDR") || key.endsWith("/MASTER_PORT")) {
            return 0;
        }
        int name = key.lastIndexOf(AGENT + ROLE_INFO);
        int end = key.length() - (key.endsWith(FINISHED) ? FINISHED.length() : 0);
        return name < 0 ? -1 : number(key, skip(key, name + AGENT.length() + ROLE_INFO.length(), "/"), end);
    }

    /** Whether it holds the {@link RendezvousState} of the launch with this prefix. */
    public static boolean isState(String key, String prefix) {
        return isElastic(prefix) && key.equals(prefix);
    }

    /** Whether the launch is a c10d rendezvous, not a static one. */
    public static boolean isElastic(String prefix) {
        return prefix.startsWith(ELASTIC);
    }

    /** The rendezvous id, as the user gave it. */
    public static String idOf(String prefix) {
        return prefix.substring(isElastic(prefix) ? ELASTIC.length() : 1);
    }

    static @Nullable KeyShape shapeOf(String key) {
        if (key.startsWith(ELASTIC)) {
            return elasticKey(key);
        }
        int agent = key.indexOf(AGENT, 1);
        return agent < 0 ? null : agentKey(key, key.substring(0, agent), agent + AGENT.length());
    }

    /** {@code torch.rendezvous.<id>}, or {@code torch.rendezvous.<id>.<round>/...}. */
    private static KeyShape elasticKey(String key) {
        for (int slash = key.indexOf('/', 1); slash > 0; slash = key.indexOf('/', slash + 1)) {
            int dot = slash - 1;
            while (isDigit(key.charAt(dot))) {
                dot--;
            }
            if (key.charAt(dot) == '.' && dot < slash - 1 && dot >= ELASTIC.length()) {
                String prefix = key.substring(0, dot);
                if (isRest(key, slash + 1, "MASTER_ADDR")) {
                    return KeyShape.of(Kind.WORKERS_ADDRESS, prefix);
                } else if (isRest(key, slash + 1, "MASTER_PORT")) {
                    return KeyShape.of(Kind.WORKERS_PORT, prefix);
                }
                KeyShape ofAgent = key.startsWith(AGENT, slash) ? agentKey(key, prefix, slash + AGENT.length()) : null;
                return ofAgent != null ? ofAgent : KeyShape.of(Kind.LAUNCHER, prefix);
            }
        }
        return KeyShape.of(Kind.LAUNCHER, key);
    }

    /** Only the names that agents use count: a program may have "torchelastic" in a key of its own. */
    private static @Nullable KeyShape agentKey(String key, String prefix, int name) {
        // Older releases write role_info0, newer ones role_info/0.
        int node = key.startsWith(ROLE_INFO, name)
                ? number(key, skip(key, name + ROLE_INFO.length(), "/"), key.length())
                : -1;
        if (node >= 0) {
            return new KeyShape(Kind.ROLE_INFO, prefix, null, node, -1, KeyShape.Root.NONE);
        }
        boolean known = key.startsWith(ROLE_INFO, name)
                || key.startsWith(ASSIGNED_RANKS, name)
                || key.startsWith(EXIT_BARRIER, name);
        return known ? KeyShape.of(Kind.LAUNCHER, prefix) : null;
    }
}
