package dev.muster.internal.keyspace;

import dev.muster.internal.limits.Budget;
import dev.muster.internal.limits.Refusal;
import dev.muster.protocol.Blob;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Values and queues under keys, with the semantics of PyTorch's server. A method that throws {@link RefusedException}
 * has changed nothing.
 */
public final class Keyspace implements Locator {
    // The sizes of the objects behind each, with compressed pointers.
    private static final int SLOT_OVERHEAD_BYTES = 160;
    private static final int VALUE_OVERHEAD_BYTES = 56;
    private static final int QUEUE_OVERHEAD_BYTES = 64;

    private final Keyspaces shared;
    private Map<String, Slot> slots = new HashMap<>();
    private int valueCount;
    private long chargedBytes;

    Keyspace(Keyspaces shared) {
        this.shared = shared;
    }

    @Override
    public Keyspace locate(String key) {
        return this;
    }

    public int valueCount() {
        return valueCount;
    }

    public void listKeys(List<String> into) {
        for (Slot slot : slots.values()) {
            if (slot.value != null) {
                into.add(slot.key);
            }
        }
    }

    /** Whether the key has a value or a queue with something in it. */
    public boolean isPresent(String key) {
        Slot slot = slots.get(key);
        return slot != null && slot.isPresent();
    }

    /** A missing key reads as empty, as on PyTorch's default server. */
    public Blob get(String key) {
        Blob value = valueOf(key);
        return value == null ? Blob.EMPTY : value;
    }

    /** How many more bytes the budget would count after this key was given a value of this size. */
    public long growthFrom(String key, int valueBytes) {
        Slot slot = slots.get(key);
        return VALUE_OVERHEAD_BYTES + (long) valueBytes + (slot == null ? costOfSlot(key) : -costOf(slot.value));
    }

    public void set(String key, Blob value, Budget.Need need) {
        shared.budget.require(growthFrom(key, value.capacity()), need);
        setUnchecked(key, value);
    }

    /** For a caller that has checked the budget already. */
    public void setUnchecked(String key, Blob value) {
        Slot slot = slot(key);
        replace(slot, value);
        slot.wakeWaiters();
    }

    public Blob compareSet(String key, Blob expected, Blob desired, Budget.Need need) {
        Blob current = valueOf(key);
        if (current == null ? expected.length() > 0 : !current.equals(expected)) {
            return current == null ? expected : current;
        }
        set(key, desired, need);
        return desired;
    }

    public long add(String key, long amount, Budget.Need need) {
        long sum = increment(key, amount, need);
        Slot slot = slot(key);
        slot.releaseBarrier(sum);
        slot.wakeWaiters();
        return sum;
    }

    public void append(String key, Blob tail, Budget.Need need) {
        Blob current = valueOf(key);
        if (current == null) {
            set(key, tail, need);
            return;
        }
        long length = (long) current.length() + tail.length();
        if (length > shared.maxValueBytes) {
            throw Refusal.VALUE_SIZE.because(
                    "it appended to make a value of " + length + " bytes; the limit is " + shared.maxValueBytes);
        }
        int capacity = current.capacityAfterAppending(tail.length());
        // A value that outgrows its array is in memory twice while it is copied.
        shared.budget.require(capacity == current.capacity() ? 0 : capacity, need);
        setUnchecked(key, current.append(tail));
    }

    public boolean delete(String key) {
        Slot slot = slots.get(key);
        if (slot == null || slot.value == null) {
            return false;
        }
        replace(slot, null);
        shared.removals.removed(slot);
        prune(slot);
        return true;
    }

    public int queueLength(String key) {
        Slot slot = slots.get(key);
        return slot == null ? 0 : slot.queueLength();
    }

    public void push(String key, Blob item, Budget.Need need) {
        if (queueLength(key) >= shared.maxQueueLength) {
            throw Refusal.QUEUE_LENGTH.because("it pushed onto a full queue; the limit is " + shared.maxQueueLength);
        }
        shared.budget.require(costOf(item) + (isPresent(key) ? 0 : costOfSlot(key) + QUEUE_OVERHEAD_BYTES), need);
        Slot slot = slot(key);
        if (slot.queue == null) {
            slot.queue = new ArrayDeque<>(4);
            charge(QUEUE_OVERHEAD_BYTES);
        }
        slot.queue.add(item);
        charge(costOf(item));
        slot.wakeWaiters();
    }

    /** Drops every key. Cancel the waits that stand in line here first. */
    public void clear() {
        shared.repeatedReads.forget();
        shared.valueCount -= valueCount;
        valueCount = 0;
        charge(-chargedBytes);
        // A claim or a held pop may still point at a slot.
        for (Slot slot : slots.values()) {
            slot.queue = null;
        }
        slots = new HashMap<>();
    }

    /** Counts an arrival at a barrier. As on PyTorch's server, plain waiters wake only when the barrier opens. */
    boolean arrive(String key, long size, Budget.Need need) {
        long count = increment(key, 1, need);
        Slot slot = slot(key);
        slot.releaseBarrier(count >= size ? Long.MAX_VALUE : count);
        if (count >= size) {
            slot.wakeWaiters();
        }
        return count >= size;
    }

    Blob takeItem(Slot slot, ArrayDeque<Blob> queue) {
        Blob item = queue.remove();
        charge(-costOf(item));
        if (queue.isEmpty()) {
            slot.queue = null;
            charge(-QUEUE_OVERHEAD_BYTES);
            shared.repeatedReads.changed(slot);
            shared.removals.removed(slot);
            prune(slot);
        }
        return item;
    }

    @Nullable
    Slot find(String key) {
        return slots.get(key);
    }

    Slot slot(String key) {
        Slot slot = slots.get(key);
        if (slot == null) {
            slot = new Slot(this, key);
            slots.put(key, slot);
            charge(costOfSlot(key));
        }
        return slot;
    }

    void prune(Slot slot) {
        if (slot.isUnused() && slots.remove(slot.key, slot)) {
            charge(-costOfSlot(slot.key));
        }
    }

    private long increment(String key, long amount, Budget.Need need) {
        Blob current = valueOf(key);
        long sum = (current == null ? 0 : Counter.parse(current)) + amount;
        Blob text = Blob.of(Long.toString(sum));
        // A counter that exists may always count on: it grows by a few digits at most.
        if (current == null) {
            shared.budget.require(growthFrom(key, text.length()), need);
        }
        replace(slot(key), text);
        return sum;
    }

    private @Nullable Blob valueOf(String key) {
        Slot slot = slots.get(key);
        return slot == null ? null : slot.value;
    }

    private void replace(Slot slot, @Nullable Blob value) {
        int gained = (value == null ? 0 : 1) - (slot.value == null ? 0 : 1);
        valueCount += gained;
        shared.valueCount += gained;
        charge(costOf(value) - costOf(slot.value));
        slot.value = value;
        shared.repeatedReads.changed(slot);
    }

    private void charge(long bytes) {
        chargedBytes += bytes;
        shared.budget.charge(bytes);
    }

    private static long costOf(@Nullable Blob value) {
        return value == null ? 0 : VALUE_OVERHEAD_BYTES + (long) value.capacity();
    }

    private static long costOfSlot(String key) {
        return SLOT_OVERHEAD_BYTES + (long) key.length();
    }
}
