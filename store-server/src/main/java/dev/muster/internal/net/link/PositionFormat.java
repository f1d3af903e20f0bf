package dev.muster.internal.net.link;

import static dev.muster.internal.net.link.FieldFormat.cutName;
import static dev.muster.internal.net.link.FieldFormat.each;
import static dev.muster.internal.net.link.FieldFormat.list;
import static dev.muster.internal.net.link.FieldFormat.name;
import static dev.muster.internal.net.link.FieldFormat.texts;
import static dev.muster.internal.net.link.FieldFormat.word;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.explain.positions.Clues;
import dev.muster.internal.explain.positions.CodeLine;
import dev.muster.internal.explain.positions.Contexts;
import dev.muster.internal.explain.positions.Outsider;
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
        write(position.code(), out.writeBoolean(position.counts().exact()));
        if (!position.clues().equals(Clues.NONE)) {
            write(position.clues(), out);
        }
    }

    static void write(Outsider outsider, ByteBuf out) {
        write(
                outsider.position(),
                texts(out.writeInt(outsider.pid()), outsider.phase().name()));
    }

    static Outsider outsider(ByteBuf in) {
        return new Outsider("", in.readInt(), word(in, Outsider.Phase.class), position(in));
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
                code(in),
                in.isReadable() ? clues(in) : Clues.NONE);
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

    private static void write(Position.Code code, ByteBuf out) {
        out.writeBoolean(code.site() != null);
        if (code.site() != null) {
            write(code.site(), out);
        }
        each(out, code.stack(), line -> write(line, out));
        out.writeBoolean(code.cut());
    }

    private static Position.Code code(ByteBuf in) {
        return new Position.Code(
                in.readBoolean() ? line(in) : null,
                list(in, Position.Code.MOST_FRAMES, () -> line(in)),
                in.readBoolean());
    }

    private static void write(Clues clues, ByteBuf out) {
        texts(out.writeLong(clues.idleMillis()), FieldFormat.cutError(clues.handling()), cutName(clues.heldBy()));
        each(
                out,
                clues.loaders(),
                loader -> write(loader.code(), out.writeInt(loader.pid()).writeBoolean(loader.isFrozen())));
        each(out, clues.operations(), one -> {
            texts(texts(out, cutName(one.group())).writeLong(one.number()), cutName(one.name()));
            texts(out.writeLong(one.elements()), cutName(one.type())).writeBoolean(one.started());
        });
        Clues.Fate fate = clues.fate();
        out.writeBoolean(fate != null);
        if (fate != null) {
            texts(
                    out,
                    fate.how().name(),
                    FieldFormat.cutError(fate.error()),
                    fate.lastState().name());
        }
    }

    private static Clues clues(ByteBuf in) {
        return new Clues(
                in.readLong(),
                FieldFormat.error(in),
                name(in),
                list(in, Clues.MOST_LOADERS, () -> new Clues.Loader(in.readInt(), in.readBoolean(), code(in))),
                list(
                        in,
                        Clues.MOST_OPERATIONS,
                        () -> new Clues.Operation(
                                name(in), in.readLong(), name(in), in.readLong(), name(in), in.readBoolean())),
                in.readBoolean()
                        ? new Clues.Fate(word(in, Exit.class), FieldFormat.error(in), word(in, Position.State.class))
                        : null);
    }

    static void write(CodeLine line, ByteBuf out) {
        texts(texts(out, cutName(line.file())).writeInt(line.line()), cutName(line.function()));
    }

    static CodeLine line(ByteBuf in) {
        return new CodeLine(name(in), in.readInt(), name(in));
    }
}
