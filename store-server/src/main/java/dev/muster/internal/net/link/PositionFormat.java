package dev.muster.internal.net.link;

import static dev.muster.internal.net.link.FieldFormat.cutName;
import static dev.muster.internal.net.link.FieldFormat.each;
import static dev.muster.internal.net.link.FieldFormat.list;
import static dev.muster.internal.net.link.FieldFormat.name;
import static dev.muster.internal.net.link.FieldFormat.texts;
import static dev.muster.internal.net.link.FieldFormat.word;

import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Contexts;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import io.netty.buffer.ByteBuf;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** A rank's position and its GPUs, as the fields of a frame. */
final class PositionFormat {
    private PositionFormat() {}

    static void write(Position position, ByteBuf out) {
        texts(
                out.writeLong(position.run()).writeInt(position.rank()),
                position.state().name());
        Position.Stillness stillness = position.stillness();
        out.writeLong(stillness.moves()).writeLong(stillness.stillMillis()).writeLong(stillness.countedMillisAgo());
        Position.Call call = position.call();
        out.writeBoolean(call != null);
        if (call != null) {
            each(texts(out, cutName(call.name()), cutName(call.group())), call.peers(), out::writeInt);
        }
        each(
                out,
                new TreeMap<>(position.counts().byGroup()).entrySet(),
                count -> texts(out, cutName(count.getKey())).writeLong(count.getValue()));
        Position.Code code = position.code();
        out.writeBoolean(position.counts().exact()).writeBoolean(code.site() != null);
        if (code.site() != null) {
            write(code.site(), out);
        }
        each(out, code.stack(), line -> write(line, out));
        out.writeBoolean(code.cut());
    }

    static Position position(ByteBuf in) {
        return new Position(
                in.readLong(),
                in.readInt(),
                word(in, Position.State.class),
                new Position.Stillness(in.readLong(), in.readLong(), in.readLong()),
                in.readBoolean()
                        ? new Position.Call(name(in), name(in), list(in, Position.Call.MOST_PEERS, in::readInt))
                        : null,
                new Position.Counts(
                        list(in, Position.Counts.MOST_GROUPS, () -> Map.entry(name(in), in.readLong())).stream()
                                .collect(Collectors.toUnmodifiableMap(
                                        Map.Entry::getKey, Map.Entry::getValue, Math::max)),
                        in.readBoolean()),
                new Position.Code(
                        in.readBoolean() ? line(in) : null,
                        list(in, Position.Code.MOST_FRAMES, () -> line(in)),
                        in.readBoolean()));
    }

    static void write(Contexts contexts, ByteBuf out) {
        out.writeLong(contexts.holder().run())
                .writeInt(contexts.holder().rank())
                .writeInt(contexts.localRank());
        each(out, contexts.gpus(), gpu -> texts(out.writeInt(gpu.index()), cutName(gpu.uuid())));
    }

    static Contexts contexts(ByteBuf in) {
        return new Contexts(
                new RankId(in.readLong(), in.readInt()),
                in.readInt(),
                list(in, Contexts.MOST_GPUS, () -> new Contexts.Gpu(in.readInt(), name(in))));
    }

    private static void write(CodeLine line, ByteBuf out) {
        texts(texts(out, cutName(line.file())).writeInt(line.line()), cutName(line.function()));
    }

    private static CodeLine line(ByteBuf in) {
        return new CodeLine(name(in), in.readInt(), name(in));
    }
}
