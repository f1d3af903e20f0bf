package dev.muster.internal.core.keyspace;

import dev.muster.internal.core.limits.Budget;
import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Values and queues under keys, with the semantics of PyTorch's server. It knows nothing of those who wait: tell
 * {@link ParkedRequests} of each change. A method that throws {@link RefusedException} has changed nothing.
 */
public final class Keyspace {
    // The sizes of the objects behind each, with compressed pointers.
    private static final int KEY_OVERHEAD_BYTES = 160;
    private static final int VALUE_OVERHEAD_BYTES = 56;
    private static final int QUEUE_OVERHEAD_BYTES = 64;

    /** Lent absences are not charged to the budget, so their number is capped. */
    private static final int MOST_LENT_ABSENCES = 256;

    private final long id;
    private final Budget budget;
    private final Runnable recall;
    private @Nullable Set<String> lentAbsences;
    private Map<String, Value> values = new LinkedHashMap<>();
    private Map<String, ArrayDeque<Blob>> queues = new LinkedHashMap<>();
    private long chargedBytes;
    private int holders = 1;
    private long invalidations;
    private Reply.@Nullable Values cachedReply;

    private static final class Value {
        Blob blob;
        /** Its length, or more if appends have left room to grow. */
        int roomBytes;

        boolean inCachedRead;
        boolean lent;

        Value(Blob blob, int roomBytes) {
            this.blob = blob;
            this.roomBytes = roomBytes;
        }
    }

    Keyspace(long id, Budget budget, Runnable recall) {
        this.recall = recall;
        this.id = id;
        this.budget = budget;
    }

    public long id() {
        return id;
    }

    public int valueCount() {
        return values.size();
    }

    /** Oldest first. */
    public Set<String> keys() {
        return Collections.unmodifiableSet(values.keySet());
    }

    public boolean hasValue(String key) {
        return values.containsKey(key);
    }

    /** Whether the key has a value or a queue with something in it. */
    public boolean isPresent(String key) {
        return values.containsKey(key) || queues.containsKey(key);
    }

    /** A missing key reads as empty, as on PyTorch's default server. */
    public Blob get(String key) {
        Value value = values.get(key);
        return value == null ? Blob.EMPTY : value.blob;
    }

    /** How many more bytes the budget would count after this key was given a value of this size. */
    public long growthFrom(String key, int valueBytes) {
        Value value = values.get(key);
        return valueBytes + (value == null ? costOfKey(key) + VALUE_OVERHEAD_BYTES : -(long) value.roomBytes);
    }

    public void set(String key, Blob value, Budget.Need need) {
        budget.require(growthFrom(key, value.length()), need);
        setUnchecked(key, value);
    }

    /** For a caller that has checked the budget already. */
    public void setUnchecked(String key, Blob value) {
        put(key, value, value.length());
    }

    public Blob compareSet(String key, Blob expected, Blob desired, Budget.Need need) {
        Value current = values.get(key);
        if (current == null ? expected.length() > 0 : !current.blob.equals(expected)) {
            return current == null ? expected : current.blob;
        }
        set(key, desired, need);
        return desired;
    }

    /** The key's count, if adding zero would leave its text as it is; or else null. */
    public @Nullable Long plainCount(String key) {
        try {
            long count = Counter.parse(get(key));
            return get(key).equals(Blob.of(Long.toString(count))) ? count : null;
        } catch (RefusedException notANumber) {
            return null;
        }
    }

    public long add(String key, long amount, Budget.Need need) {
        Value current = values.get(key);
        long sum = (current == null ? 0 : Counter.parse(current.blob)) + amount;
        Blob text = Blob.of(Long.toString(sum));
        // Adding to an existing counter is never refused, because its text grows by a few digits at most.
        if (current == null) {
            budget.require(growthFrom(key, text.length()), need);
        }
        setUnchecked(key, text);
        return sum;
    }

    public void append(String key, Blob tail, int maxValueBytes) {
        Value current = values.get(key);
        if (current == null) {
            set(key, tail, Budget.Need.ORDINARY);
            return;
        }
        long length = (long) current.blob.length() + tail.length();
        if (length > maxValueBytes) {
            throw Refusal.VALUE_SIZE.because(
                    "it appended to make a value of " + length + " bytes; the limit is " + maxValueBytes);
        }
        // A blob that outgrows its array gets a quarter more, and is in memory twice while it is copied.
        int room = length <= current.roomBytes
                ? current.roomBytes
                : (int) Math.min(Integer.MAX_VALUE, length + length / 4);
        budget.require(room == current.roomBytes ? 0 : room, Budget.Need.ORDINARY);
        Blob longer;
        try {
            longer = current.blob.append(tail);
        } catch (OutOfMemoryError noPieceIsLargeEnough) {
            throw Refusal.SERVER_BYTES.because("Java had no room for its request; raise -Xmx");
        }
        put(key, longer, room);
    }

    public boolean delete(String key) {
        Value value = values.remove(key);
        if (value != null) {
            charge(-costOfKey(key) - VALUE_OVERHEAD_BYTES - value.roomBytes);
            replaced(value);
        }
        return value != null;
    }

    public int queueLength(String key) {
        ArrayDeque<Blob> queue = queues.get(key);
        return queue == null ? 0 : queue.size();
    }

    public void push(String key, Blob item, int maxQueueLength) {
        if (queueLength(key) >= maxQueueLength) {
            throw Refusal.QUEUE_LENGTH.because("it pushed onto a full queue; the limit is " + maxQueueLength);
        }
        budget.require(costInQueue(key, item), Budget.Need.ORDINARY);
        enqueue(key, item);
    }

    /**
     * Lends the key's value to an agent, so that a later change to it causes a recall. Returns null if the key has no
     * value, or one longer than {@code mostBytes}.
     */
    public @Nullable Blob lend(String key, int mostBytes) {
        Value value = values.get(key);
        if (value == null || value.blob.length() > mostBytes) {
            return null;
        }
        value.lent = true;
        return value.blob;
    }

    /** Returns true if the key is absent, and its arrival will cause a recall. */
    public boolean lendAbsence(String key) {
        if (isPresent(key)) {
            return false;
        }
        lentAbsences = lentAbsences == null ? new HashSet<>() : lentAbsences;
        if (lentAbsences.size() < MOST_LENT_ABSENCES) {
            lentAbsences.add(key);
        }
        return lentAbsences.contains(key);
    }

    Reply.Popped pop(String key) {
        ArrayDeque<Blob> queue = queues.get(key);
        if (queue == null) {
            return new Reply.Popped(0, Blob.EMPTY);
        }
        Reply.Popped popped = new Reply.Popped(queue.size(), queue.remove());
        if (queue.isEmpty()) {
            queues.remove(key);
        }
        charge(-costInQueue(key, popped.item()));
        return popped;
    }

    /** As {@link #hasValue}; from now on a change to the key raises {@link #invalidations}. */
    boolean watchIfPresent(String key) {
        Value value = values.get(key);
        if (value != null) {
            value.inCachedRead = true;
        }
        return value != null;
    }

    long invalidations() {
        return invalidations;
    }

    /** Kept here and not in {@link RepeatedReads}, so that it never keeps a replaced value alive. */
    Reply.@Nullable Values cachedReply() {
        return cachedReply;
    }

    void cacheReply(Reply.@Nullable Values reply) {
        cachedReply = reply;
    }

    private void invalidate() {
        invalidations++;
        cachedReply = null;
    }

    void addHolder() {
        holders++;
    }

    /** Drops every key if that was the last holder, and says so. */
    boolean removeHolder() {
        if (--holders > 0) {
            return false;
        }
        values = new LinkedHashMap<>();
        queues = new LinkedHashMap<>();
        invalidate();
        charge(-chargedBytes);
        return true;
    }

    private void put(String key, Blob blob, int roomBytes) {
        Value old = values.put(key, new Value(blob, roomBytes));
        charge(roomBytes + (old == null ? costOfKey(key) + VALUE_OVERHEAD_BYTES : -(long) old.roomBytes));
        if (old != null) {
            replaced(old);
        } else {
            appeared(key);
        }
    }

    private void replaced(Value old) {
        if (old.inCachedRead) {
            invalidate();
        }
        if (old.lent) {
            recall.run();
        }
    }

    private void appeared(String key) {
        if (lentAbsences != null && lentAbsences.remove(key)) {
            recall.run();
        }
    }

    private void enqueue(String key, Blob item) {
        charge(costInQueue(key, item));
        queues.computeIfAbsent(key, unused -> new ArrayDeque<>(4)).add(item);
        appeared(key);
    }

    /**
     * The bytes charged for an item. The queue's own overhead is charged with its first item and refunded with its
     * last.
     */
    private long costInQueue(String key, Blob item) {
        return VALUE_OVERHEAD_BYTES
                + (long) item.length()
                + (queues.containsKey(key) ? 0 : costOfKey(key) + QUEUE_OVERHEAD_BYTES);
    }

    private void charge(long bytes) {
        chargedBytes += bytes;
        budget.charge(bytes);
    }

    private static long costOfKey(String key) {
        return KEY_OVERHEAD_BYTES + (long) key.length();
    }

    void writeTo(StateWriter out) {
        out.number(id).number(holders);
        out.each(
                values.entrySet(),
                entry -> out.text(entry.getKey())
                        .bytes(entry.getValue().blob.toByteArray())
                        .number(entry.getValue().roomBytes));
        out.each(
                queues.entrySet(),
                entry -> out.text(entry.getKey()).each(entry.getValue(), item -> out.bytes(item.toByteArray())));
    }

    Keyspace(StateReader in, Budget budget, Runnable recall) {
        this(in.number(), budget, recall);
        holders = in.integer();
        in.each(() -> put(in.text(), Blob.of(in.bytes()), in.integer()));
        in.each(() -> {
            String key = in.text();
            in.each(() -> enqueue(key, Blob.of(in.bytes())));
        });
    }
}
