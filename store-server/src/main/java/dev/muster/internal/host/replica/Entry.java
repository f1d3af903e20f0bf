package dev.muster.internal.host.replica;

import dev.muster.internal.core.declared.FirstRules;
import dev.muster.internal.core.state.Rules;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FrameCodec;
import java.util.List;

/**
 * One entry of the log.
 *
 * @param rules the {@link Rules} that it is written under. The first entry under newer ones moves the log to them for good.
 * @param afterIndex the entry that its author had applied last, or -1 if that does not matter
 * @param digest the author's digest at that point
 */
public record Entry(int rules, long atMillis, long afterIndex, long digest, List<Step> steps) {

    private static final int LEAD = 1;
    private static final int JOIN = 2;
    private static final int HEAR = 3;
    private static final int DELIVERED = 4;
    private static final int ABSENT = 5;
    private static final int LOSE = 6;
    private static final int TICK = 7;
    private static final int RESET = 8;
    private static final int PUT = 9;
    private static final int REMEMBER = 10;
    private static final int HEAR_WITH_VERDICT = 11;
    private static final int JOIN_WITH_PATIENCE = 12;
    private static final int LIMIT_TO_DISK = 13;

    /** An entry that any member may write. It has no time, as only the leader's clock counts, and every release can read it. */
    public static Entry of(List<Step> steps) {
        return new Entry(Rules.FIRST, 0, -1, 0, steps);
    }

    /** An entry that moves the log to these rules. A member that does not know them stops when it reads it. */
    public static Entry adopting(int rules) {
        return new Entry(rules, 0, -1, 0, List.of());
    }

    /** Only for a log that has moved to {@link Rules#THIRD}. */
    public static Entry limitingToDisk(long bytes) {
        return new Entry(Rules.THIRD, 0, -1, 0, List.of(new Step.LimitToDisk(bytes)));
    }

    public byte[] toBytes() {
        return StateWriter.toBytes(out -> out.under(rules)
                .number(rules)
                .number(atMillis)
                .number(afterIndex)
                .number(digest)
                .each(steps, step -> write(step, out)));
    }

    public static Entry fromBytes(byte[] bytes) {
        StateReader in = new StateReader(bytes);
        return new Entry(
                requireKnownRules(in.number()), in.number(), in.number(), in.number(), in.list(() -> read(in)));
    }

    public static int requireKnownRules(long rules) {
        if (rules < Rules.FIRST || rules > Rules.NEWEST) {
            throw new ReplicaException("it was written by a newer Muster, with rules of version " + rules
                    + "; this one knows " + Rules.NEWEST + ". Upgrade this member");
        }
        return (int) rules;
    }

    private static void write(Step step, StateWriter out) {
        if (step instanceof Step.Hear hear) {
            boolean hasVerdict = out.rules() > Rules.FIRST;
            out.number(hasVerdict ? HEAR_WITH_VERDICT : HEAR)
                    .number(hear.link())
                    .number(hear.number())
                    .bytes(FrameCodec.toBytes(hear.frame()));
            if (hasVerdict) {
                out.flag(hear.isFollowOn());
            }
        } else if (step instanceof Step.Delivered delivered) {
            out.number(DELIVERED).number(delivered.link()).number(delivered.number());
        } else if (step instanceof Step.Lead lead) {
            lead.settings().writeTo(out.number(LEAD));
            out.text(lead.cluster());
        } else if (step instanceof Step.Join join) {
            boolean hasPatience = out.rules() >= Rules.THIRD;
            out.number(hasPatience ? JOIN_WITH_PATIENCE : JOIN)
                    .number(join.link())
                    .text(join.job())
                    .text(join.address())
                    .flag(join.returning());
            out.unicode(join.hello().host()).number(join.hello().stallAfterMillis());
            if (hasPatience) {
                out.number(join.hello().giveUpAfterMillis());
            }
        } else if (step instanceof Step.LimitToDisk limit) {
            out.number(LIMIT_TO_DISK).number(limit.bytes());
        } else if (step instanceof Step.Absent absent) {
            out.number(ABSENT).number(absent.link());
        } else if (step instanceof Step.Lose lose) {
            out.number(LOSE).number(lose.link());
        } else if (step instanceof Step.Tick tick) {
            out.number(TICK).text(tick.job());
        } else if (step instanceof Step.Reset reset) {
            out.number(RESET).text(reset.job());
        } else if (step instanceof Step.Put put) {
            out.number(PUT).text(put.table().name()).unicode(put.key());
            out.optional(put.expected(), out::unicode).optional(put.value(), out::unicode);
        } else {
            ((Step.Remember) step).run().writeTo(out.number(REMEMBER));
        }
    }

    private static Step read(StateReader in) {
        return switch (in.integer()) {
            case LEAD -> new Step.Lead(SharedSettings.read(in), in.text());
            case JOIN ->
                new Step.Join(in.number(), in.text(), in.text(), in.flag(), new Frame.Hello(in.unicode(), in.number()));
            case JOIN_WITH_PATIENCE ->
                new Step.Join(
                        in.number(),
                        in.text(),
                        in.text(),
                        in.flag(),
                        new Frame.Hello(in.unicode(), in.number(), false, in.number()));
            case LIMIT_TO_DISK -> new Step.LimitToDisk(in.number());
            case HEAR ->
                Step.Hear.judged(in.number(), in.number(), FrameCodec.fromBytes(in.bytes()), FirstRules::isFollowOn);
            case HEAR_WITH_VERDICT ->
                new Step.Hear(in.number(), in.number(), FrameCodec.fromBytes(in.bytes()), in.flag());
            case DELIVERED -> new Step.Delivered(in.number(), in.number());
            case ABSENT -> new Step.Absent(in.number());
            case LOSE -> new Step.Lose(in.number());
            case TICK -> new Step.Tick(in.text());
            case RESET -> new Step.Reset(in.text());
            case PUT ->
                new Step.Put(
                        Tables.Table.valueOf(in.text()),
                        in.unicode(),
                        in.optional(in::unicode),
                        in.optional(in::unicode));
            case REMEMBER -> new Step.Remember(PastRun.read(in));
            default -> throw new ReplicaException("an entry has a step of an unknown kind");
        };
    }
}
