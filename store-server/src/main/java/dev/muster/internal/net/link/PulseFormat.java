package dev.muster.internal.net.link;

import static dev.muster.internal.net.link.FieldFormat.each;
import static dev.muster.internal.net.link.FieldFormat.list;

import dev.muster.internal.explain.positions.Pace;
import dev.muster.internal.explain.positions.RankId;
import io.netty.buffer.ByteBuf;

/** Ranks' paces, and the request for them, as the fields of a frame. */
final class PulseFormat {
    private static final int MOST_COMPARED = 64;
    private static final int MOST_WINDOWS = 64;

    private PulseFormat() {}

    static void write(Frame.TakePulse ask, ByteBuf out) {
        FieldFormat.texts(out, ask.horizon().name());
        each(
                out,
                ask.compared().stream().limit(MOST_COMPARED).toList(),
                rank -> out.writeLong(rank.run()).writeInt(rank.rank()));
    }

    static Frame.TakePulse takePulse(ByteBuf in) {
        return new Frame.TakePulse(
                FieldFormat.word(in, Pace.Horizon.class),
                list(in, MOST_COMPARED, () -> new RankId(in.readLong(), in.readInt())));
    }

    static void write(Frame.Pulse pulse, ByteBuf out) {
        each(out.writeBoolean(pulse.isStarting()), pulse.ranks(), pace -> {
            out.writeLong(pace.rank().run()).writeInt(pace.rank().rank()).writeFloat(pace.collectivesPerSecond());
            each(out.writeLong(pace.movedMillisAgo()), pace.waits(), out::writeByte);
            each(out, pace.haunts(), haunt -> PositionFormat.write(haunt.site(), out.writeByte(haunt.percent())));
        });
    }

    static Frame.Pulse pulse(ByteBuf in) {
        return new Frame.Pulse(
                in.readBoolean(),
                list(
                        in,
                        Frame.Pulse.MOST_RANKS,
                        () -> new Pace(
                                new RankId(in.readLong(), in.readInt()),
                                rate(in),
                                in.readLong(),
                                list(in, MOST_WINDOWS, () -> (int) in.readByte()),
                                list(in, Pace.MOST_HAUNTS, () -> haunt(in.readByte(), in)))));
    }

    private static float rate(ByteBuf in) {
        float rate = in.readFloat();
        if (!Float.isFinite(rate)) {
            throw new IllegalArgumentException("a rank's pace was no number");
        }
        return rate;
    }

    private static Pace.Haunt haunt(int percent, ByteBuf in) {
        return new Pace.Haunt(PositionFormat.line(in), percent);
    }
}
