package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.store.programs.Op.Purpose;
import dev.muster.internal.core.store.programs.Op.Socket;
import dev.muster.protocol.Request;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/**
 * Notices when a program on PyTorch's store runs into one of the cases that docs/internals/runs.md says the wire cannot decide. It
 * sees only that execution, and never what Muster did.
 */
final class Limits {
    enum Limit {
        /** A rank leaves or re-initialises, or the store is reset, before the last rank has shown itself. */
        LEFT_BEFORE_ALL_CAME,
        /** Rank 0 leaves while a possible driver stays, or no key showed who rank 0 is. */
        HOST_UNCLEAR,
        /** A key on the default store is meant to outlive a restart or a re-init. */
        DEFAULT_STORE_STARTS_CLEAN,
        /** An application key is named as PyTorch's own are. */
        NAMED_LIKE_A_BACKENDS_KEY,
        /** Before 2.5, some ranks re-initialise while others do not. Only the findings go unchecked. */
        BEHIND_WITHOUT_PIDS,
        /** A re-init keeps the old group, and is given a clone or a store without a world size. */
        CLONE_OR_NEW_STORE,
        /** A re-init between lazy backends keeps the old group, and repeats no world key. */
        UNSEEN_REINIT,
        /** Workers share an address and a pid. */
        SHARED_PID
    }

    private static final Pattern BACKEND_KEY = Pattern.compile("(/|.*/default_pg/)0//(\\d+//)?[a-z0-9]+//.*");
    private static final Pattern WORLD_KEY =
            Pattern.compile("(/|.*/default_pg/)(0//(cpu//0/\\d+|cuda//0)|store_based_barrier_key.*)");
    private static final Pattern PYTORCHS_OWN_NAME = Pattern.compile(".*/\\d+/(\\d+/rank_|/cuda//)\\d+");
    private static final Pattern OF_DEFAULT_STORE = Pattern.compile("/default_pg/.*|//worker/.*|/\\d+/\\d+");

    private record KeyInLife(String key, int life) {}

    final Set<Limit> reached = EnumSet.noneOf(Limit.class);
    private final Scripts scripts;
    private final Program program;
    private final Set<Socket> open = new HashSet<>();
    private final Set<Socket> socketsThatFormed = new HashSet<>();
    private final Set<KeyInLife> formationKeys = new HashSet<>();
    private final Map<Integer, Set<Integer>> ranksShownByLife = new HashMap<>();
    private final Set<Integer> livesInWhichAllMet = new HashSet<>();
    private final Set<Integer> livesThatLostAConnection = new HashSet<>();
    private final Map<String, Op.Use> lastUse = new HashMap<>();
    private int newestLife;
    private int newestGeneration;
    private int lifeWithRankZero;
    private boolean wasResetUnderAGroup;
    private boolean hostUnclear;
    private boolean outlivedItsStore;
    private boolean groupHasUsedTheStore;
    private boolean formedBeforeAllCame;

    Limits(Scripts scripts) {
        this.scripts = scripts;
        this.program = scripts.program;
        reachIf(!Collections.disjoint(scripts.applicationKeys, scripts.formationKeys), Limit.NAMED_LIKE_A_BACKENDS_KEY);
    }

    boolean isApplicationKey(String key) {
        return scripts.applicationKeys.contains(key);
    }

    void see(Op op) {
        if (op instanceof Op.Open opened) {
            open.add(opened.socket());
            if (opened.socket().counted() && opened.socket().rank() >= 0) {
                shows(opened.socket().rank(), opened.socket().life());
            }
        } else if (op instanceof Op.Close closed) {
            open.remove(closed.socket());
            if (closed.socket().purpose() == Purpose.GROUP) {
                livesThatLostAConnection.add(closed.socket().life());
            }
        } else if (op instanceof Op.Send send && send.life() > 0 && !(send.request() instanceof Request.Check)) {
            seeForming(send);
        } else if (op instanceof Op.Use use) {
            seeUse(use);
        } else if (op instanceof Op.Observe) {
            int life = anyOpenGroup(socket -> true) ? newestLife : -1;
            lastUse.values().forEach(use -> checkLifetime(use, Purpose.OBSERVER, life, newestGeneration));
            reachIf(hostUnclear, Limit.HOST_UNCLEAR);
        } else if (op instanceof Op.Sleep) {
            // Findings are judged during a sleep.
            boolean behind = anyOpenGroup(
                    socket -> socket.life() < newestLife && livesThatLostAConnection.contains(socket.life()));
            reachIf(behind && !program.sendsPids(), Limit.BEHIND_WITHOUT_PIDS);
        } else if (op instanceof Op.Reset reset) {
            wasResetUnderAGroup |= reset.groupIsAlive() || anyOpen(socket -> socket.rank() >= 0 && socket.life() > 0);
            reachIf(reset.groupIsAlive() && !livesInWhichAllMet.contains(newestLife), Limit.LEFT_BEFORE_ALL_CAME);
        } else if (op instanceof Op.Mark mark) {
            seeMark(mark);
        }
    }

    /** Muster can tell that rank 0's store would be gone only if it knows rank 0, and nobody is left who might host one. */
    void storeWent() {
        boolean rankZeroUnknown = lifeWithRankZero != newestLife && !open.isEmpty();
        boolean onlyPlainClients = !groupHasUsedTheStore && !lastUse.isEmpty();
        hostUnclear |= anyOpen(this::couldBeHost) || rankZeroUnknown || onlyPlainClients;
        outlivedItsStore |= !open.isEmpty();
        groupHasUsedTheStore = false;
        lastUse.clear();
    }

    private boolean couldBeHost(Socket socket) {
        boolean hasRankZerosPid = socket.rank() == 0 || (program.sharedPids() && socket.rank() == 1);
        boolean member = socket.purpose() == Purpose.CLONE || socketsThatFormed.contains(socket);
        return hasRankZerosPid || !member;
    }

    private void seeForming(Op.Send send) {
        shows(send.socket().rank(), send.life());
        reachIf(send.life() < newestLife && !livesInWhichAllMet.contains(send.life()), Limit.LEFT_BEFORE_ALL_CAME);
        if (send.request() instanceof Request.Set set) {
            seeFormationKey(send.socket(), set.key(), send.life());
        } else if (send.request() instanceof Request.Wait wait) {
            seeFormationKey(send.socket(), wait.keys().get(0), send.life());
        } else if (send.request() instanceof Request.Get) {
            // Under --world-size Muster would have held this, so what the application does next cannot keep its order.
            formedBeforeAllCame |= program.sizeKnown() && !allHaveShown(send.life());
        }
    }

    private void seeFormationKey(Socket socket, String key, int life) {
        groupHasUsedTheStore = true;
        reachIf(hostUnclear && !livesInWhichAllMet.contains(life - 1), Limit.HOST_UNCLEAR);
        formationKeys.add(new KeyInLife(key, life));
        boolean worldKey = WORLD_KEY.matcher(key).matches();
        reachIf(program.sharedPids() && !socket.counted(), Limit.SHARED_PID);
        if (!socketsThatFormed.add(socket)) {
            return;
        }
        reachIf(program.sharedPids() && !worldKey, Limit.SHARED_PID);

        boolean cloneOfAGivenStore = socket.purpose() == Purpose.CLONE && !key.contains("/default_pg/");
        reachIf(cloneOfAGivenStore && newestLife > 1 && !(worldKey && key.contains("cpu")), Limit.CLONE_OR_NEW_STORE);

        boolean passesForAClone = program.sendsPids()
                && socket.purpose() == Purpose.GROUP
                && !socket.counted()
                && anyOpen(older -> older.life() < life && older.rank() >= 0);
        boolean tellsOfANewGroup =
                worldKey && (!key.contains("cuda") || formationKeys.contains(new KeyInLife(key, life - 1)));
        reachIf(passesForAClone && !tellsOfANewGroup, Limit.CLONE_OR_NEW_STORE);
    }

    private void seeUse(Op.Use use) {
        Op.Use last = lastUse.put(use.key(), use);
        reachIf(formedBeforeAllCame && !allHaveShown(newestLife), Limit.LEFT_BEFORE_ALL_CAME);
        reachIf(hostUnclear, Limit.HOST_UNCLEAR);
        reachIf(!use.socket().counted() && BACKEND_KEY.matcher(use.key()).matches(), Limit.NAMED_LIKE_A_BACKENDS_KEY);
        checkLifetime(last == null ? use : last, use.socket().purpose(), use.life(), use.generation());
    }

    /** Whether a key is used again beyond the lifetime that the manual gives to keys of its name. */
    private void checkLifetime(Op.Use earlier, Purpose user, int life, int generation) {
        reachIf(PYTORCHS_OWN_NAME.matcher(earlier.key()).matches(), Limit.NAMED_LIKE_A_BACKENDS_KEY);
        if (BACKEND_KEY.matcher(earlier.key()).matches()) {
            boolean withinOneRun = earlier.life() == life && life >= newestLife && user == Purpose.GROUP;
            reachIf(!withinOneRun || wasResetUnderAGroup, Limit.NAMED_LIKE_A_BACKENDS_KEY);
        } else if (OF_DEFAULT_STORE.matcher(earlier.key()).matches()) {
            reachIf(user == Purpose.SIDE && outlivedItsStore && program.sendsPids(), Limit.CLONE_OR_NEW_STORE);
            boolean withinOneGeneration = earlier.generation() == generation && generation >= newestGeneration;
            reachIf(!withinOneGeneration || wasResetUnderAGroup, Limit.DEFAULT_STORE_STARTS_CLEAN);
        }
    }

    private void seeMark(Op.Mark mark) {
        newestGeneration = Math.max(newestGeneration, mark.generation());
        switch (mark.event()) {
            case STARTS -> {}
            case BEGINS_INIT -> {
                newestLife = Math.max(newestLife, mark.life());
                reachIf(wasUnseen(mark.life() - 1), Limit.UNSEEN_REINIT);
                // Whoever used such a key counts towards the world size of the old run.
                boolean used = lastUse.keySet().stream().anyMatch(BACKEND_KEY.asMatchPredicate());
                reachIf(used && program.sizeKnown(), Limit.NAMED_LIKE_A_BACKENDS_KEY);
            }
            case MEETS_ALL -> livesInWhichAllMet.add(mark.life());
            case SHOWS_RANK_ZERO -> lifeWithRankZero = mark.life();
            case DESTROYS, HANGS_ON, FINISHES_EARLY -> {
                boolean sizeSettlesIt = mark.event() == Op.Event.FINISHES_EARLY
                        && program.sizeKnown()
                        && !anyOpen(socket -> socket.counted()
                                ? socket.purpose() == Purpose.OBSERVER
                                : socket.purpose() == Purpose.GROUP);
                boolean early = ranksShownByLife.containsKey(mark.life()) && !allHaveShown(mark.life());
                reachIf(early && !sizeSettlesIt, Limit.LEFT_BEFORE_ALL_CAME);
            }
        }
    }

    /** Whether the life began beside the one before it, on a lazy backend, and with none of its world keys. */
    private boolean wasUnseen(int life) {
        return anyOpen(socket -> socket.rank() >= 0 && socket.life() == life - 1)
                && anyOpen(socket -> socket.rank() >= 0 && socket.life() == life)
                && life > 1
                && formationKeys.stream()
                        .filter(used -> used.life() == life
                                && WORLD_KEY.matcher(used.key()).matches())
                        .allMatch(used -> used.key().contains("cuda")
                                && !formationKeys.contains(new KeyInLife(used.key(), life - 1)));
    }

    private boolean anyOpen(Predicate<Socket> test) {
        return open.stream().anyMatch(test);
    }

    private boolean anyOpenGroup(Predicate<Socket> test) {
        return anyOpen(socket -> socket.purpose() == Purpose.GROUP && test.test(socket));
    }

    private void shows(int rank, int life) {
        ranksShownByLife.computeIfAbsent(life, unused -> new HashSet<>()).add(rank);
    }

    private boolean allHaveShown(int life) {
        return ranksShownByLife.getOrDefault(life, Set.of()).size() == program.size();
    }

    private void reachIf(boolean condition, Limit limit) {
        if (condition) {
            reached.add(limit);
        }
    }
}
