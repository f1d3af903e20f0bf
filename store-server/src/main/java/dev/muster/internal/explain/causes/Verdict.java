package dev.muster.internal.explain.causes;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.FoldedStack;
import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.protocol.Blob;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A failure's cause, and where the ranks were at that moment. */
public record Verdict(RootCause cause, List<KeptStack> stacks) {
    private static final int MOST_STACKS = 6;

    public Verdict {
        stacks = stacks.stream().limit(MOST_STACKS).toList();
    }

    /** The culprits' stacks come first. */
    static Verdict of(RootCause cause, List<FoldedStack> stacks) {
        Set<Integer> culprits = new HashSet<>(cause.ranks());
        return new Verdict(
                cause,
                stacks.stream()
                        .sorted(Comparator.comparing(stack ->
                                stack.workers().stream().map(Worker::rank).noneMatch(culprits::contains)))
                        .limit(MOST_STACKS)
                        .map(KeptStack::of)
                        .toList());
    }

    /**
     * For what was under way when its agent last saved the history. No rank is named, as a wait may have been healthy.
     *
     * @param wait what held it up then, or null
     */
    public static Verdict ofUnrecordedEnd(String host, @Nullable Finding wait, List<FoldedStack> stacks) {
        return of(
                RootCause.ofNobody(
                        RootCause.Kind.UNKNOWN,
                        "No end was recorded, so `muster run` on " + host
                                + " was probably killed, or its node went down."
                                + " That was up to a minute after the time that is shown."
                                + (wait == null ? "" : " The run was held up at that time: " + wait.message())
                                + " Look in the scheduler's log, and in that node's `journalctl -k`."),
                stacks);
    }

    /** Makes the finding of a run's first failure say its cause, and name only those at fault. */
    public Finding explain(Finding first, Roster roster) {
        Ranks culprits = Ranks.of(cause.ranks().stream().mapToInt(rank -> rank));
        Incident failure = roster.first();
        if (failure == null || (roster.watched() && !roster.isFull() && cause.is(RootCause.Kind.UNKNOWN))) {
            return first;
        }
        List<Worker> workers = roster.entries().stream()
                .filter(seat -> culprits.contains(seat.rank()))
                .map(Roster.Entry::worker)
                .toList();
        boolean isFirst = cause.ranks().contains(failure.worker().rank());
        return new Finding(
                first.kind(),
                first.place(),
                first.topic(),
                cause.message() + firstToGo(first, failure, isFirst),
                failure.how() == Exit.STOPPED ? first.advice() : advice(first.advice(), isFirst),
                culprits,
                workers.isEmpty() && isFirst ? first.workers() : workers,
                first.sinceMillis());
    }

    private String firstToGo(Finding first, Incident failure, boolean isTheCause) {
        if (failure.how() == Exit.STOPPED) {
            return " " + first.message();
        } else if (failure.error().equals(ErrorTexts.ENDED_FOR_A_HANG)) {
            return "";
        } else if (isTheCause) {
            return " "
                    + (cause.ranks().size() == 1
                            ? "It"
                            : "Rank " + failure.worker().rank()) + " was the first to fail in run "
                    + first.place().run() + ".";
        }
        return cause.message().contains(failure.error().replaceFirst("^it ", ""))
                ? ""
                : " " + Phrases.capitalised(failure.worker().describe()) + " was the first to notice: "
                        + Phrases.sentence(Text.printable(failure.error()));
    }

    private String advice(String ofFirstFailure, boolean isFirst) {
        if (cause.is(RootCause.Kind.HANG)) {
            return "Look for what held that rank up. The ranks that waited for it are healthy.";
        } else if (cause.is(RootCause.Kind.NO_PROGRESS)) {
            return "Look at what all ranks share: storage, a lock or a service. If the pause was healthy, raise --hang-timeout.";
        } else if (cause.is(RootCause.Kind.LEFT_EARLY)) {
            return "A rank whose data runs out early leaves before the others: give each the same number of steps.";
        } else if (cause.is(RootCause.Kind.COLLECTIVE_MISMATCH)) {
            return "Every rank of a group must make the same collectives in the same order, with tensors of one size and type.";
        } else if (cause.is(RootCause.Kind.OUT_OF_MEMORY)) {
            return "Give the job more memory, or use fewer data loader workers or a smaller batch.";
        } else if (cause.is(RootCause.Kind.LOST_NODE)) {
            return "Look at that node, its `muster run` and its network.";
        } else if (cause.is(RootCause.Kind.SIGNAL) && cause.message().contains("killed by SIGKILL")) {
            return "SIGKILL leaves nothing in a rank's log. Look for who sent it: a person, the scheduler, or the kernel for lack of memory, which `dmesg` shows.";
        } else if (isFirst || cause.is(RootCause.Kind.LAUNCH_MISMATCH)) {
            return ofFirstFailure;
        }
        return cause.hosts().isEmpty()
                ? "The rank that failed first may be healthy. Read the other ranks' logs, and the other findings."
                : "Read that rank's log on " + cause.hosts().get(0) + ".";
    }

    public Blob toBlob() {
        return Blob.of(StateWriter.toBytes(this::writeTo));
    }

    /** Throws a {@link RuntimeException} if it is no verdict. */
    public static Verdict of(Blob bytes) {
        return read(new StateReader(bytes.toByteArray()));
    }

    public void writeTo(StateWriter out) {
        cause.writeTo(out);
        out.each(stacks, stack -> stack.writeTo(out));
    }

    public static Verdict read(StateReader in) {
        return new Verdict(RootCause.read(in), in.list(() -> KeptStack.read(in)));
    }
}
