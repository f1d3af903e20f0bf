package dev.muster.internal.store.programs;

import dev.muster.internal.store.programs.Op.Purpose;
import dev.muster.internal.store.programs.Op.Socket;
import dev.muster.protocol.Request;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Notices when a program on PyTorch's store runs into one of the cases that docs/runs.md says the wire cannot decide. It
 * sees only that execution, and never what Muster did.
 */
final class Limits {
    enum Limit {
        LEFT_BEFORE_ALL_CAME,
        HOST_UNCLEAR,
        DEFAULT_STORE_STARTS_CLEAN,
        NAMED_LIKE_A_BACKENDS_KEY,
        BEHIND_WITHOUT_PIDS,
        CLONE_OR_NEW_STORE,
        SHARED_PID
    }

    private static final Pattern BACKEND_KEY = Pattern.compile("(/|.*/default_pg/)0//(\\d+//)?[a-z0-9]+//.*");
    private static final Pattern WORLD_KEY =
            Pattern.compile("(/|.*/default_pg/)(0//(cpu//0/\\d+|cuda//0)|store_based_barrier_key.*)");
    private static final Pattern PYTORCHS_OWN_NAME = Pattern.compile(".*/\\d+/(\\d+/rank_|/cuda//)\\d+");
    private static final Pattern OF_DEFAULT_STORE = Pattern.compile("/default_pg/.*|//worker/.*|/\\d+/\\d+");

    final Set<Limit> reached = EnumSet.noneOf(Limit.class);
    private final Scripts scripts;
    private final Program program;
    private final Set<Socket> open = new HashSet<>();
    /** For each group life, the ranks that have shown themselves on the wire. */
    private final Map<Integer, Set<Integer>> shown = new HashMap<>();

    private final Set<Integer> livesInWhichAllMet = new HashSet<>();
    private final Set<Integer> livesThatLostAConnection = new HashSet<>();
    private boolean wasResetUnderAGroup;

    private final Map<String, Op.Use> lastUse = new HashMap<>();
    private int newestGeneration;
    private int lifeWithRankZero;
    private int newestLife;
    private final Set<Socket> socketsThatFormed = new HashSet<>();
    private final Set<String> keysByLife = new HashSet<>();
    private boolean hostUnclear;
    private boolean outlivedItsStore;
    private boolean groupHasUsedTheStore;
    private boolean formedBeforeAllCame;

    Limits(Scripts scripts) {
        this.scripts = scripts;
        this.program = scripts.program;
        if (!Collections.disjoint(scripts.applicationKeys, scripts.formationKeys)) {
            reached.add(Limit.NAMED_LIKE_A_BACKENDS_KEY);
        }
    }

    boolean isApplicationKey(String key) {
        return scripts.applicationKeys.contains(key);
    }

    void see(Op op) {
        if (op instanceof Op.Open opened) {
            open.add(opened.socket());
            if (opened.socket().counted()) {
                shows(opened.socket().rank(), opened.socket().life());
            }
        } else if (op instanceof Op.Close closed) {
            open.remove(closed.socket());
            if (closed.socket().purpose() == Purpose.GROUP) {
                livesThatLostAConnection.add(closed.socket().life());
            }
        } else if (op instanceof Op.Send send && send.life() > 0) {
            see(send);
        } else if (op instanceof Op.Sleep) {
            reachIf(
                    !program.sendsPids()
                            && open.stream()
                                    .anyMatch(socket -> socket.purpose() == Purpose.GROUP
                                            && socket.life() < newestLife
                                            && livesThatLostAConnection.contains(socket.life())),
                    Limit.BEHIND_WITHOUT_PIDS);
        } else if (op instanceof Op.Observe) {
            List.copyOf(lastUse.values())
                    .forEach(use -> checkLifetime(
                            use,
                            Purpose.OBSERVER,
                            open.stream().anyMatch(socket -> socket.purpose() == Purpose.GROUP) ? newestLife : -1,
                            newestGeneration));
            reachIf(hostUnclear, Limit.HOST_UNCLEAR);
        } else if (op instanceof Op.Reset reset) {
            wasResetUnderAGroup |=
                    reset.groupIsAlive() || open.stream().anyMatch(socket -> socket.rank() >= 0 && socket.life() > 0);
            reachIf(reset.groupIsAlive() && !livesInWhichAllMet.contains(newestLife), Limit.LEFT_BEFORE_ALL_CAME);
        } else if (op instanceof Op.Use use) {
            see(use);
        } else if (op instanceof Op.Mark mark) {
            see(mark);
        }
    }

    /** Muster can tell that rank 0's store would be gone only if it knows rank 0, and nobody is left who might host one. */
    void storeWent() {
        boolean couldBeHost = open.stream()
                .anyMatch(socket -> socket.purpose() == Purpose.OBSERVER
                        || socket.purpose() == Purpose.LOADER
                        || socket.purpose() == Purpose.SIDE
                        || (socket.purpose() == Purpose.GROUP && !socketsThatFormed.contains(socket))
                        || socket.rank() == 0
                        || (program.sharedPids() && socket.rank() == 1));
        hostUnclear |= couldBeHost || (lifeWithRankZero != newestLife && !open.isEmpty());
        hostUnclear |= !groupHasUsedTheStore && !lastUse.isEmpty();
        groupHasUsedTheStore = false;
        outlivedItsStore |= !open.isEmpty();
        lastUse.clear();
    }

    private void see(Op.Send send) {
        Socket socket = send.socket();
        Request request = send.request();
        String key = request instanceof Request.Set set
                ? set.key()
                : request instanceof Request.Wait wait ? wait.keys().get(0) : null;
        boolean allHaveMet = livesInWhichAllMet.contains(send.life());
        if (!(request instanceof Request.Check)) {
            shows(socket.rank(), send.life());
            reachIf(send.life() < newestLife && !allHaveMet, Limit.LEFT_BEFORE_ALL_CAME);
            formedBeforeAllCame |= program.sizeKnown() && request instanceof Request.Get && !allHaveShown(send.life());
        }

        if (key == null) {
            return;
        }
        groupHasUsedTheStore = true;

        boolean firstKey = socketsThatFormed.add(socket);
        boolean worldKey = WORLD_KEY.matcher(key).matches();
        reachIf(program.sharedPids() && (!socket.counted() || (firstKey && !worldKey)), Limit.SHARED_PID);
        keysByLife.add(send.life() + key);
        boolean repeated = keysByLife.contains((send.life() - 1) + key);
        boolean tellsOfANewGroup = worldKey && (repeated || !key.contains("cuda"));
        reachIf(
                socket.purpose() == Purpose.CLONE
                        && firstKey
                        && newestLife > 1
                        && !key.contains("/default_pg/")
                        && !key.contains("cpu"),
                Limit.CLONE_OR_NEW_STORE);
        boolean besideAnOlderOne = open.stream().anyMatch(any -> any.life() < send.life() && any.rank() >= 0);
        reachIf(
                program.sendsPids()
                        && besideAnOlderOne
                        && socket.purpose() == Purpose.GROUP
                        && !socket.counted()
                        && firstKey
                        && !tellsOfANewGroup,
                Limit.CLONE_OR_NEW_STORE);
    }

    private void see(Op.Use use) {
        Op.Use last = lastUse.put(use.key(), use);
        reachIf(formedBeforeAllCame && !allHaveShown(newestLife), Limit.LEFT_BEFORE_ALL_CAME);
        reachIf(hostUnclear, Limit.HOST_UNCLEAR);
        reachIf(!use.socket().counted() && BACKEND_KEY.matcher(use.key()).matches(), Limit.NAMED_LIKE_A_BACKENDS_KEY);
        checkLifetime(last == null ? use : last, use.socket().purpose(), use.life(), use.generation());
    }

    private void checkLifetime(Op.Use earlier, Purpose user, int life, int generation) {
        reachIf(PYTORCHS_OWN_NAME.matcher(earlier.key()).matches(), Limit.NAMED_LIKE_A_BACKENDS_KEY);
        if (BACKEND_KEY.matcher(earlier.key()).matches()) {
            reachIf(
                    earlier.life() != life || life < newestLife || user != Purpose.GROUP || wasResetUnderAGroup,
                    Limit.NAMED_LIKE_A_BACKENDS_KEY);
        } else if (OF_DEFAULT_STORE.matcher(earlier.key()).matches()) {
            reachIf(user == Purpose.SIDE && outlivedItsStore && program.sendsPids(), Limit.CLONE_OR_NEW_STORE);
            reachIf(
                    earlier.generation() != generation || generation < newestGeneration || wasResetUnderAGroup,
                    Limit.DEFAULT_STORE_STARTS_CLEAN);
        }
    }

    private void see(Op.Mark mark) {
        newestGeneration = Math.max(newestGeneration, mark.generation());
        switch (mark.event()) {
            case BEGINS_INIT -> {
                newestLife = Math.max(newestLife, mark.life());
                reachIf(
                        program.sizeKnown() && lastUse.keySet().stream().anyMatch(BACKEND_KEY.asMatchPredicate()),
                        Limit.NAMED_LIKE_A_BACKENDS_KEY);
            }
            case STARTS -> {}

            case MEETS_ALL -> livesInWhichAllMet.add(mark.life());
            case SHOWS_RANK_ZERO -> lifeWithRankZero = mark.life();
            case DESTROYS, HANGS_ON, FINISHES_EARLY -> {
                boolean sizeSettlesIt = mark.event() == Op.Event.FINISHES_EARLY
                        && program.sizeKnown()
                        && open.stream().allMatch(socket -> socket.purpose() != Purpose.GROUP || socket.counted());
                reachIf(
                        shown.containsKey(mark.life()) && !allHaveShown(mark.life()) && !sizeSettlesIt,
                        Limit.LEFT_BEFORE_ALL_CAME);
            }
        }
    }

    private void shows(int rank, int life) {
        shown.computeIfAbsent(life, unused -> new HashSet<>()).add(rank);
    }

    private boolean allHaveShown(int life) {
        return shown.getOrDefault(life, Set.of()).size() == program.size();
    }

    private void reachIf(boolean condition, Limit limit) {
        if (condition) {
            reached.add(limit);
        }
    }
}
