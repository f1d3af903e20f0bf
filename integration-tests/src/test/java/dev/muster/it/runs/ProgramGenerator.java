package dev.muster.it.runs;

import dev.muster.it.support.Torch;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import java.util.stream.IntStream;

/**
 * Writes a random program: one to three lives of a default group, with anything in between. It stays inside what the
 * wire can decide; the comments that begin with "Limit" say how.
 */
final class ProgramGenerator {
    private final long seed;
    private final Torch torch;
    private final SplittableRandom chance;
    private final KeyCalls keys;
    private final boolean hasDriver;
    private final int worldSize;
    private final List<Program.Step> steps = new ArrayList<>();
    private final List<Integer> ranks;
    private final Set<Integer> withSideStore = new TreeSet<>();
    private final Set<Integer> withClone = new TreeSet<>();
    private final Set<Boolean> glooOrNotOnThisStore = new HashSet<>();
    private boolean rankZeroKeptAGroup;
    private boolean isGloo;
    private KeyCalls.Prefix groupPrefix = KeyCalls.Prefix.ENV_GROUP;

    private ProgramGenerator(long seed, Torch torch) {
        this.seed = seed;
        this.torch = torch;
        chance = new SplittableRandom(seed);
        keys = new KeyCalls(chance);
        hasDriver = chance.nextInt(3) == 0;
        worldSize = chance.nextInt(2, 5);
        ranks = new ArrayList<>(IntStream.range(0, worldSize).boxed().toList());
    }

    static Program generate(long seed, Torch torch) {
        return new ProgramGenerator(seed, torch).program();
    }

    private Program program() {
        if (hasDriver) {
            step(Program.DRIVER, "store = drivers_store()");
            repeat(2, this::outsiderCall);
        }
        init("");
        live();
        repeat(2, () -> {
            init(destroy());
            live();
        });
        repeat(worldSize - 1, () -> {
            // Rank 0 cannot leave early with the store inside it.
            exit(ranks.get(chance.nextInt(hasDriver ? 0 : 1, ranks.size())));
            repeat(4, this::anyMove);
        });
        if (hasDriver) {
            List.copyOf(ranks).forEach(this::exit);
            repeat(4, this::outsiderCall);
        }
        return new Program(seed, worldSize, hasDriver, List.copyOf(steps));
    }

    /** Limit: every life has a step in which all ranks take part, before anyone leaves. */
    private void live() {
        repeat(3, this::anyMove);
        collective(ranks, "me.agree('%s')");
        repeat(3, this::anyMove);
    }

    /** The leading code runs in the same step, so one rank may be in the new group while another is in the old. */
    private void init(String leadingCode) {
        isGloo = chance.nextBoolean();
        // Eager gloo seldom survives its own stale addresses on PyTorch's store.
        boolean lazy = torch.atLeast("2.8") && chance.nextInt(3) < (glooOrNotOnThisStore.contains(true) ? 2 : 1);
        if (isGloo && !lazy && glooOrNotOnThisStore.contains(true) && chance.nextInt(4) > 0) {
            isGloo = false;
        }
        // Limit: the default store's keys are not carried into a group of a backend that this store has seen.
        if (!glooOrNotOnThisStore.add(isGloo)) {
            keys.groupStartedClean();
        }
        boolean ownStore = chance.nextInt(3) == 0;
        groupPrefix = ownStore ? KeyCalls.Prefix.STORE_GROUP : KeyCalls.Prefix.ENV_GROUP;
        String backend = !isGloo ? "nccl" : lazy ? "lazy gloo" : "gloo";
        String init = "me.init('%s'%s)".formatted(backend, ownStore ? ", own_store()" : "");
        step(ranks, "lead(%d); %s%s".formatted(pick(ranks), leadingCode, init));
    }

    /** Returns the code that is left for the next init's step. */
    private String destroy() {
        // Limit: without pids, ranks all keep or all drop the old group, and its side stores go the same way.
        boolean hasPids = torch.atLeast("2.5");
        List<Integer> keepers = hasPids ? some(ranks) : chance.nextBoolean() ? List.copyOf(ranks) : List.of();
        rankZeroKeptAGroup |= keepers.contains(0);
        boolean storeDies = !hasDriver && !rankZeroKeptAGroup;
        // Limit: no plain client outlives the store that rank 0 hosted.
        List<Integer> sides = List.copyOf(withSideStore);
        List<Integer> closing = storeDies ? sides : hasPids ? some(sides) : keepers.isEmpty() ? sides : List.of();
        if (!closing.isEmpty()) {
            step(closing, "me.side = None");
            closing.forEach(withSideStore::remove);
        }
        withClone.clear();
        String destroy = "me.destroy(keep=rank() in %s)".formatted(keepers);
        if (storeDies) {
            keys.storeDied();
            glooOrNotOnThisStore.clear();
        } else if (chance.nextBoolean()) {
            return destroy + "; ";
        }
        // In a step of its own, or a fast rank would connect to a store that is about to die.
        step(ranks, destroy);
        return "";
    }

    private void anyMove() {
        int rank = pick(ranks);
        switch (chance.nextInt(9)) {
            case 0 -> subgroup();
            case 1, 2 -> sideStoreCall(rank);
            case 3 -> cloneCall(rank);
            case 4 -> loaderCall(rank);
            case 5 -> outsiderCall();
            default -> step(rank, keys.next("me.store", groupPrefix));
        }
    }

    private void subgroup() {
        List<Integer> members = some(ranks);
        if (members.size() < 2) {
            members = List.copyOf(ranks);
        }
        step(ranks, "me.new_group(%s)".formatted(members));
        collective(members, "me.agree_in_subgroup('%s')");
    }

    /** Where a stale id may be lying, the publisher goes first, or PyTorch's store would pass only by luck. */
    private void collective(List<Integer> members, String call) {
        String code = call.formatted("step " + steps.size());
        boolean firstOfItsKind = steps.stream()
                        .filter(step -> step.code().contains("me.init('nccl'"))
                        .count()
                == 1;
        if (isGloo || firstOfItsKind) {
            step(members, "lead(%d); %s".formatted(pick(members), code));
        } else {
            step(members.get(0), code);
            step(members.subList(1, members.size()), code);
        }
    }

    private void sideStoreCall(int rank) {
        if (withSideStore.add(rank)) {
            step(rank, "me.side = connect()");
        }
        step(rank, keys.next("me.side", KeyCalls.Prefix.NONE));
    }

    /** A new clone stays idle until a later move. */
    private void cloneCall(int rank) {
        if (!canClone()) {
            sideStoreCall(rank);
        } else if (withClone.add(rank)) {
            step(rank, "me.clone = me.store.clone()");
        } else {
            step(rank, keys.next("me.clone", groupPrefix));
        }
    }

    private void loaderCall(int rank) {
        String call = canClone() && chance.nextBoolean()
                ? keys.next("me.store.clone()", groupPrefix)
                : keys.next("connect()", KeyCalls.Prefix.NONE);
        step(rank, "in_loader(lambda: %s)".formatted(call));
    }

    private void outsiderCall() {
        if (torch.atLeast("2.14") && chance.nextInt(3) == 0) {
            // The list itself differs by design: it leaves out the keys of other runs.
            step(Program.VISITOR, "_ = observe()");
        } else if (hasDriver && chance.nextBoolean()) {
            step(Program.DRIVER, keys.next("store", KeyCalls.Prefix.NONE));
        } else {
            step(Program.VISITOR, keys.next("connect()", KeyCalls.Prefix.NONE));
        }
    }

    private void exit(Integer rank) {
        step(rank, Program.EXIT);
        ranks.remove(rank);
    }

    private boolean canClone() {
        return torch.atLeast("2.8");
    }

    private void repeat(int atMost, Runnable move) {
        for (int left = chance.nextInt(atMost + 1); left > 0; left--) {
            move.run();
        }
    }

    private int pick(List<Integer> from) {
        return from.get(chance.nextInt(from.size()));
    }

    private List<Integer> some(List<Integer> from) {
        return from.stream().filter(rank -> chance.nextBoolean()).toList();
    }

    private void step(int player, String code) {
        step(List.of(player), code);
    }

    private void step(List<Integer> players, String code) {
        if (!players.isEmpty()) {
            steps.add(new Program.Step(List.copyOf(players), code));
        }
    }
}
