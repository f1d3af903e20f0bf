package dev.muster.internal.keyspace;

import dev.muster.internal.limits.Budget;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The requests of one connection that may block. It is in at most one line at a time, so cancelling takes constant
 * time. Each method returns the reply, or null if the reply will go to the callback later.
 */
public final class Waiter {
    /**
     * A blocking pop is a WAIT and then a QUEUE_POP, so the WAIT claims an item. A plain wait on a queue looks the same
     * and never pops, so a claim must lapse.
     */
    static final long CLAIM_MILLIS = 500;

    private enum Reason {
        KEYS,
        BARRIER,
        POP
    }

    private final Keyspaces shared;
    private final Consumer<Reply> whenAnswered;

    @Nullable
    Waiter ahead;

    @Nullable
    Waiter behind;

    long barrierSize;

    private Reason reason = Reason.KEYS;
    private @Nullable Slot standingAt;
    private @Nullable Progress progress;
    private @Nullable Slot claim;
    private Timers.@Nullable Timer claimTimer;

    /** How far a wait for several keys has come. */
    private static final class Progress {
        final List<String> keys;
        final Locator locator;
        final long startedAtTick;
        /** Every key before this one has been seen. */
        int next;

        boolean atLastKey;

        @Nullable
        BitSet seen;

        Progress(List<String> keys, Locator locator, long startedAtTick, int next) {
            this.keys = keys;
            this.locator = locator;
            this.startedAtTick = startedAtTick;
            this.next = next;
        }

        boolean hasSeen(int index) {
            String key = keys.get(index);
            Slot slot = locator.locate(key).find(key);
            return (slot != null && (slot.isPresent() || slot.removedAtTick > startedAtTick))
                    || (seen != null && seen.get(index));
        }
    }

    /** The callback must not call back into the keyspaces, except to wait again. */
    public Waiter(Keyspaces shared, Consumer<Reply> whenAnswered) {
        this.shared = shared;
        this.whenAnswered = whenAnswered;
    }

    /** The first key that it lacks, if it is waiting. */
    public @Nullable String missingKey() {
        if (progress != null && catchUp(progress)) {
            return progress.keys.get(progress.next);
        }
        return standingAt == null ? null : standingAt.key;
    }

    public @Nullable Reply await(List<String> keys, Locator locator) {
        cancel();
        reason = Reason.KEYS;
        if (keys.size() == 1) {
            Slot slot = locator.locate(keys.get(0)).slot(keys.get(0));
            if (takeTurn(slot)) {
                return Reply.Status.READY;
            }
            slot.waiters().addLast(this);
            standingAt = slot;
            return null;
        }
        int present = shared.repeatedReads.countPresent(keys, locator);
        if (present == keys.size()) {
            return Reply.Status.READY;
        }
        progress = new Progress(keys, locator, shared.removals.tick(), present);
        shared.removals.watch(this);
        // Keys tend to come in order. Were all to stand at the first that is missing, each key would move every waiter.
        int last = keys.size() - 1;
        progress.atLastKey = !progress.hasSeen(last);
        standFor(progress, progress.atLastKey ? last : present);
        return null;
    }

    /** An arrival stays counted if the wait is cancelled, as on PyTorch's server. */
    public @Nullable Reply arrive(Keyspace space, String key, long size, Budget.Need need) {
        cancel();
        if (space.arrive(key, size, need)) {
            return Reply.Status.READY;
        }
        Slot slot = space.slot(key);
        reason = Reason.BARRIER;
        barrierSize = size;
        slot.lowestBarrierSize = Math.min(slot.lowestBarrierSize, size);
        slot.atBarrier().addLast(this);
        standingAt = slot;
        return null;
    }

    /** While others have claimed every item, the answer waits until they pop or their claims lapse. */
    public @Nullable Reply pop(Keyspace space, String key) {
        Slot slot = space.find(key);
        if (slot == null) {
            releaseClaim();
            return new Reply.Popped(0, Blob.EMPTY);
        }
        if (claim == slot) {
            dropClaim(slot);
        }
        releaseClaim();
        if (canPop(slot)) {
            Reply popped = popNow(slot);
            slot.wakeWaiters();
            return popped;
        }
        cancel();
        reason = Reason.POP;
        slot.waiters().addFirst(this);
        standingAt = slot;
        return null;
    }

    public void cancel() {
        leaveLine();
        if (progress != null) {
            progress = null;
            shared.removals.unwatch(this);
        }
    }

    /** Gives up a claimed item, which any request but its pop does. */
    public void releaseClaim() {
        Slot slot = claim;
        if (slot != null) {
            dropClaim(slot);
            slot.wakeWaiters();
        }
    }

    boolean waitsForOneKey() {
        return reason == Reason.KEYS && progress == null;
    }

    /** Whether it has left the slot's line. */
    boolean retry(Slot slot) {
        if (reason == Reason.POP) {
            if (!canPop(slot)) {
                return false;
            }
            Reply popped = popNow(slot);
            cancel();
            whenAnswered.accept(popped);
        } else if (progress != null) {
            if (!slot.isPresent()) {
                return false;
            }
            moveOn(progress);
        } else if (takeTurn(slot)) {
            wake();
        } else {
            return false;
        }
        return true;
    }

    void wake() {
        cancel();
        whenAnswered.accept(Reply.Status.READY);
    }

    /** Takes note of removed keys before {@link Removals} forgets them. */
    void noteKeysSeen() {
        if (progress != null) {
            BitSet seen = new BitSet();
            for (int i = progress.next; i < progress.keys.size(); i++) {
                seen.set(i, progress.hasSeen(i));
            }
            progress.seen = seen;
        }
    }

    private void moveOn(Progress walk) {
        leaveLine();
        if (walk.atLastKey) {
            walk.atLastKey = false;
            // Worth displacing another list for: those who share this one are next in line.
            shared.repeatedReads.countPresent(walk.keys, walk.locator);
        }
        if (catchUp(walk)) {
            standFor(walk, walk.next);
        } else {
            wake();
        }
    }

    /** Passes over the keys that have been seen, and returns whether any is left. */
    private boolean catchUp(Progress walk) {
        walk.next = Math.max(walk.next, shared.repeatedReads.knownPresent(walk.keys, walk.locator));
        while (walk.next < walk.keys.size() && walk.hasSeen(walk.next)) {
            walk.next++;
        }
        return walk.next < walk.keys.size();
    }

    private void standFor(Progress walk, int index) {
        String key = walk.keys.get(index);
        Slot slot = walk.locator.locate(key).slot(key);
        slot.waiters().addFirst(this);
        standingAt = slot;
    }

    private void leaveLine() {
        Slot slot = standingAt;
        if (slot != null) {
            standingAt = null;
            (reason == Reason.BARRIER ? slot.atBarrier() : slot.waiters()).remove(this);
            slot.space.prune(slot);
        }
    }

    private boolean takeTurn(Slot slot) {
        if (slot.value != null) {
            return true;
        }
        if (!slot.hasUnclaimedItem()) {
            return false;
        }
        slot.claimed++;
        claim = slot;
        claimTimer = shared.timers.after(CLAIM_MILLIS, this::releaseClaim);
        return true;
    }

    private void dropClaim(Slot slot) {
        slot.claimed--;
        claim = null;
        if (claimTimer != null) {
            claimTimer.cancel();
            claimTimer = null;
        }
    }

    private static boolean canPop(Slot slot) {
        return slot.queue == null || slot.hasUnclaimedItem();
    }

    private static Reply popNow(Slot slot) {
        ArrayDeque<Blob> queue = slot.queue;
        return queue == null
                ? new Reply.Popped(0, Blob.EMPTY)
                : new Reply.Popped(queue.size(), slot.space.takeItem(slot, queue));
    }
}
