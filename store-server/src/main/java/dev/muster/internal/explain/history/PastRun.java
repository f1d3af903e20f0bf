package dev.muster.internal.explain.history;

import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

/**
 * An ended run. Its components are the fields of the API and of the history file, so they may be added to, but never
 * renamed or removed. All its text is printable.
 *
 * @param id higher for a later entry
 */
public record PastRun(
        long id,
        String job,
        long number,
        boolean declared,
        String prefix,
        @Nullable String rendezvous,
        @Nullable Integer worldSize,
        int peakMembers,
        String outcome,
        long openedAtMillis,
        @Nullable Long formedAtMillis,
        long endedAtMillis,
        @Nullable End ending,
        @Nullable Failure firstFailure,
        List<Note> findings,
        boolean findingsCut) {

    private static final int FIXED_CHARS = 400;

    public record End(
            String reason,
            String description,
            long atMillis,
            @Nullable Cause cause) {
        public static End of(Ending ending, @Nullable Worker cause) {
            return new End(
                    ending.reason().label(),
                    ending.reason().description(),
                    ending.atMillis(),
                    cause == null
                            ? null
                            : new Cause(cause.address(), cause.port(), cause.pid(), cause.rank(), cause.host()));
        }
    }

    public record Cause(
            String address,
            int port,
            @Nullable Integer pid,
            @Nullable Integer rank,
            @Nullable String host) {}

    public record Failure(
            @Nullable Integer rank,
            @Nullable String host,
            @Nullable Integer pid,
            long atMillis,
            String error) {
        public static @Nullable Failure of(@Nullable Incident first) {
            return first == null
                    ? null
                    : new Failure(
                            first.worker().rank(),
                            first.worker().host(),
                            first.worker().pid(),
                            first.atMillis(),
                            Text.printable(first.error()));
        }
    }

    /** A finding, as it was first worded. */
    public record Note(String kind, String message, String advice, long sinceMillis, long lastSeenMillis) {}

    public PastRun {
        // A line of the file may lack anything.
        Objects.requireNonNull(job, "job");
        Objects.requireNonNull(outcome, "outcome");
        findings = List.copyOf(findings);
    }

    public PastRun withId(long newId) {
        return new PastRun(
                newId,
                job,
                number,
                declared,
                prefix,
                rendezvous,
                worldSize,
                peakMembers,
                outcome,
                openedAtMillis,
                formedAtMillis,
                endedAtMillis,
                ending,
                firstFailure,
                findings,
                findingsCut);
    }

    public void writeTo(StateWriter out) {
        out.bytes(JsonMapper.shared().writeValueAsBytes(this));
    }

    public static PastRun read(StateReader in) {
        return JsonMapper.shared().readValue(in.bytes(), PastRun.class);
    }

    /** Whether somebody may come looking for it. */
    boolean hadTrouble() {
        return !findings.isEmpty() || outcome.equals("failed") || outcome.equals("unformed");
    }

    /** About what it takes to keep. */
    long chars() {
        return FIXED_CHARS
                + texts().mapToLong(String::length).sum()
                + findings.stream()
                        .mapToLong(note -> String.valueOf(note.advice).length())
                        .sum();
    }

    boolean mentions(String text) {
        String wanted = text.toLowerCase(Locale.ROOT);
        return texts().anyMatch(one -> one.toLowerCase(Locale.ROOT).contains(wanted));
    }

    private Stream<String> texts() {
        List<@Nullable Object> all = new ArrayList<>(Arrays.asList(job, prefix, rendezvous, outcome));
        Cause cause = ending == null ? null : ending.cause;
        if (cause != null) {
            Collections.addAll(all, cause.address, cause.host, cause.pid);
        }
        if (firstFailure != null) {
            Collections.addAll(all, firstFailure.host, firstFailure.pid, firstFailure.error);
        }
        findings.forEach(note -> Collections.addAll(all, note.kind, note.message));
        return all.stream().filter(Objects::nonNull).map(String::valueOf);
    }
}
