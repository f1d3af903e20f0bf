package dev.muster.internal.explain.history;

import com.fasterxml.jackson.annotation.JsonInclude;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.runs.Ending;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.causes.KeptStack;
import dev.muster.internal.explain.causes.RootCause;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * An ended run. Its components are the fields of the API and of the history file, so they may be added to, but never
 * renamed or removed. All its text is printable.
 *
 * @param id higher for a later entry
 * @param hosts those that had ranks in it, as far as they are known
 * @param stacks where its ranks were when it failed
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
        @Nullable RootCause rootCause,
        List<Note> findings,
        boolean findingsCut,
        List<KeptStack> stacks,
        @Nullable String owner,
        @Nullable String jobName,
        List<String> hosts) {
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

    /**
     * A finding, as it was first worded.
     *
     * @param hosts of the slow ranks, if it is of those
     */
    public record Note(
            String kind,
            String message,
            String advice,
            long sinceMillis,
            long lastSeenMillis,
            @JsonInclude(JsonInclude.Include.NON_EMPTY) List<String> hosts) {
        public Note {
            hosts = List.copyOf(Objects.requireNonNullElse(hosts, List.of()));
        }
    }

    public PastRun {
        // A line of the file may lack anything.
        Objects.requireNonNull(job, "job");
        Objects.requireNonNull(outcome, "outcome");
        findings = List.copyOf(findings);
        hosts = List.copyOf(Objects.requireNonNullElse(hosts, List.of()));
        stacks = List.copyOf(Objects.requireNonNullElse(stacks, List.of()));
    }

    public PastRun withId(long newId) {
        return with(newId, findings, findingsCut, stacks);
    }

    PastRun withoutStacks() {
        return with(id, findings, findingsCut, List.of());
    }

    /** With the findings and stacks of another record of the same run, where it has none. */
    PastRun withEvidenceOf(PastRun other) {
        PastRun noted = findings.isEmpty() ? other : this;
        return with(id, noted.findings, noted.findingsCut, stacks.isEmpty() ? other.stacks : stacks);
    }

    private PastRun with(long newId, List<Note> newFindings, boolean areCut, List<KeptStack> newStacks) {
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
                rootCause,
                newFindings,
                areCut,
                newStacks,
                owner,
                jobName,
                hosts);
    }

    public void writeTo(StateWriter out) {
        ObjectNode fields = JsonMapper.shared().valueToTree(this);
        // A run of the first release, which had none of these fields, is written as that release wrote it.
        if (rootCause == null) {
            fields.remove(List.of("rootCause", "stacks"));
        }
        if (owner == null && jobName == null && hosts.isEmpty()) {
            fields.remove(List.of("owner", "jobName", "hosts"));
        }
        out.bytes(JsonMapper.shared().writeValueAsBytes(fields));
    }

    public static PastRun read(StateReader in) {
        return JsonMapper.shared().readValue(in.bytes(), PastRun.class);
    }

    /** Whether somebody may come looking for it. */
    boolean hadTrouble() {
        return !findings.isEmpty() || rootCause != null || outcome.equals("failed") || outcome.equals("unformed");
    }

    long charsOfStacks() {
        return stacks.stream().mapToLong(KeptStack::chars).sum();
    }

    /** About what it takes to keep, without its stacks. */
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

    /** Those that are shown with it. */
    LongStream times() {
        return LongStream.concat(
                LongStream.of(
                        openedAtMillis,
                        endedAtMillis,
                        ending == null ? endedAtMillis : ending.atMillis,
                        firstFailure == null ? endedAtMillis : firstFailure.atMillis),
                findings.stream().mapToLong(Note::sinceMillis));
    }

    private Stream<String> texts() {
        List<@Nullable Object> all = new ArrayList<>(Arrays.asList(job, prefix, rendezvous, outcome, owner, jobName));
        all.addAll(hosts);
        Cause cause = ending == null ? null : ending.cause;
        if (cause != null) {
            Collections.addAll(all, cause.address, cause.host, cause.pid);
        }
        if (firstFailure != null) {
            Collections.addAll(all, firstFailure.host, firstFailure.pid, firstFailure.error);
        }
        if (rootCause != null) {
            Collections.addAll(all, rootCause.kind(), rootCause.message());
        }
        findings.forEach(note -> Collections.addAll(all, note.kind, note.message));
        return all.stream().filter(Objects::nonNull).map(String::valueOf);
    }
}
