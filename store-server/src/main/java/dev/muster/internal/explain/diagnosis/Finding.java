package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Something that is wrong now. All its text is {@linkplain Text printable}.
 *
 * @param topic tells apart findings of one kind in one place, and stays the same while the trouble lasts
 * @param ranks the ranks at fault, or the waiting ones for a stalled wait; counted within the place's group
 * @param workers the connections concerned; for a missing rank, those that wait for it
 */
public record Finding(
        Kind kind,
        Place place,
        String topic,
        String message,
        String advice,
        Ranks ranks,
        List<Worker> workers,
        long sinceMillis) {

    private static final Pattern DURATION = Pattern.compile("(up to )?\\b(\\d+(ms|[smhd]))+\\b");

    /** Causes come before their symptoms, and findings are shown in this order. */
    public enum Kind {
        LAUNCH_MISMATCH,
        DUPLICATE_RANK,
        LOST_WORKER,
        MISSING_RANK,
        STORE_BYPASSED,
        PORT_SHARED,
        STALE_WORKER,
        STUCK_COLLECTIVE,
        NO_PROGRESS,
        SLOW_RANK,
        STALLED_WAIT,
        REFUSED_CLIENT;

        /** Whether a run with this finding cannot go on as it is. */
        public boolean stopsARun() {
            return switch (this) {
                case LAUNCH_MISMATCH,
                        DUPLICATE_RANK,
                        LOST_WORKER,
                        MISSING_RANK,
                        STUCK_COLLECTIVE,
                        NO_PROGRESS,
                        STALLED_WAIT -> true;
                case STORE_BYPASSED, PORT_SHARED, STALE_WORKER, SLOW_RANK, REFUSED_CLIENT -> false;
            };
        }

        public String label() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    /**
     * Where the trouble is.
     *
     * @param store null for the admin port
     * @param group a subgroup's name; null for the run's own group
     */
    public record Place(
            @Nullable String store,
            @Nullable Long run,
            @Nullable String group) {}

    /** For a job with nodes that are out of touch. The ranks that it names may be healthy, and only cut off from their store. */
    public Finding whileOutOfTouch(List<String> hosts) {
        if (hosts.isEmpty() || kind == Kind.LOST_WORKER) {
            return this;
        }
        String named = Collections.min(hosts)
                + (hosts.size() == 1 ? "" : " and " + Phrases.count(hosts.size() - 1L, "other node"));
        return new Finding(
                kind,
                place,
                topic,
                "The server is out of touch with " + named + ", whose ranks cannot use the store. " + message,
                "Check that node and its network first. The job goes on if it comes back.",
                ranks,
                workers,
                sinceMillis);
    }

    public Finding reworded(String newMessage, String newAdvice) {
        return new Finding(kind, place, topic, newMessage, newAdvice, ranks, workers, sinceMillis);
    }

    /** Its message without the times that it names. */
    public static String withoutDurations(String message) {
        return DURATION.matcher(message).replaceAll("");
    }

    /** Equal for the same trouble at two moments, although the message's counts and ages move. */
    public Object identity() {
        return Arrays.asList(kind, place, topic);
    }

    /** A finding that lapses and returns with the same beginning is the same trouble still. */
    public Object episode() {
        return List.of(identity(), sinceMillis);
    }

    public void writeTo(StateWriter out) {
        out.text(kind.name())
                .optional(place.store, out::unicode)
                .optional(place.run, out::number)
                .optional(place.group, out::unicode);
        ranks.writeTo(out.unicode(topic).unicode(message).unicode(advice));
        out.each(workers, worker -> worker.writeTo(out)).number(sinceMillis);
    }

    public static Finding read(StateReader in) {
        return new Finding(
                Kind.valueOf(in.text()),
                new Place(in.optional(in::unicode), in.optional(in::number), in.optional(in::unicode)),
                in.unicode(),
                in.unicode(),
                in.unicode(),
                Ranks.read(in),
                in.list(() -> Worker.read(in)),
                in.number());
    }
}
