package dev.muster.internal.explain.causes;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Phrases;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Why a run or a command failed. Its components are fields of the API, the report and the history file. All its text is
 * printable.
 *
 * @param kind the label of a {@link Kind}, or of one from a later release
 * @param ranks those at fault. Empty if no rank is, or if the evidence does not decide.
 */
public record RootCause(String kind, List<Integer> ranks, List<String> hosts, String message) {
    static final int MOST_RANKS = 256;
    static final int MOST_HOSTS = 32;
    private static final int MOST_MESSAGE_CHARS = 2000;

    public enum Kind {
        EXCEPTION,
        EXIT,
        SIGNAL,
        OUT_OF_MEMORY,
        HANG,
        LEFT_EARLY,
        COLLECTIVE_MISMATCH,
        NO_PROGRESS,
        MISSING_RANK,
        LAUNCH_MISMATCH,
        LOST_NODE,
        LOST_STORE,
        UNKNOWN;

        public String label() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    public RootCause {
        kind = Text.printable(kind);
        ranks = ranks.stream().sorted().limit(MOST_RANKS).toList();
        hosts = hosts.stream()
                .map(Text::printable)
                .distinct()
                .sorted()
                .limit(MOST_HOSTS)
                .toList();
        message = Text.cut(Text.printable(message), MOST_MESSAGE_CHARS);
    }

    static RootCause of(Kind kind, List<Worker> culprits, String message) {
        return new RootCause(
                kind.label(),
                culprits.stream()
                        .map(Worker::rank)
                        .filter(Objects::nonNull)
                        .distinct()
                        .toList(),
                culprits.stream().map(Worker::hostOrAddress).toList(),
                message);
    }

    static RootCause ofNobody(Kind kind, String message) {
        return of(kind, List.of(), message);
    }

    /** For the ranks of a node whose store has gone, and can tell them nothing more. */
    public static RootCause ofLostStore(@Nullable String keepersHost, String why) {
        return keepersHost == null
                ? ofNobody(Kind.LOST_STORE, "The job lost its store: " + Phrases.sentence(why))
                : new RootCause(
                        Kind.LOST_NODE.label(),
                        List.of(),
                        List.of(keepersHost),
                        "The job lost its first node: " + Phrases.sentence(why));
    }

    /** Whether a closed terminal ended the job. */
    public boolean hasLostItsTerminal() {
        return equals(Failures.ofHangUp());
    }

    /** Whether the job was held up, and nothing had crashed. */
    public boolean hasHung() {
        return is(Kind.HANG) || is(Kind.NO_PROGRESS) || message.endsWith(RunCauses.TIME_RAN_OUT);
    }

    public boolean is(Kind other) {
        return kind.equals(other.label());
    }

    public void writeTo(StateWriter out) {
        out.unicode(kind).each(ranks, out::integer).each(hosts, out::unicode).unicode(message);
    }

    public static RootCause read(StateReader in) {
        return new RootCause(in.unicode(), in.list(in::integer), in.list(in::unicode), in.unicode());
    }
}
