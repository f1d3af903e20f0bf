package dev.muster.internal.net.link;

import static dev.muster.internal.net.link.FieldFormat.cutError;
import static dev.muster.internal.net.link.FieldFormat.cutName;
import static dev.muster.internal.net.link.FieldFormat.error;
import static dev.muster.internal.net.link.FieldFormat.name;
import static dev.muster.internal.net.link.FieldFormat.text;
import static dev.muster.internal.net.link.FieldFormat.texts;
import static dev.muster.internal.net.link.FieldFormat.word;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Declaration.Address;
import dev.muster.internal.core.declared.Declaration.Expectation;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.Position;
import dev.muster.protocol.Blob;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.handler.codec.CorruptedFrameException;
import java.util.Objects;

/**
 * A frame's type and fields as bytes. A later release may append fields to any frame that does not end in bytes, so what follows the known
 * ones is ignored. Text from a process is cut to its limit as it is written, as the reader would close
 * the link. The numbers here are part of the protocol.
 */
final class FrameFormat {
    private static final int OPEN = 2;
    private static final int CLOSE = 5;
    private static final int EXPLAIN = 6;
    private static final int EXPLANATION = 7;
    private static final int FOUND = 8;
    private static final int FAREWELL = 9;
    private static final int STALL = 11;
    private static final int PROBE = 12;
    private static final int LOCATED = 13;
    private static final int SURVEYED = 14;
    private static final int GPUS = 15;
    private static final int COMMAND_FAILED = 16;
    private static final int OUTSIDE = 17;
    private static final int TAKE_PULSE = 18;
    private static final int PULSE = 19;
    private static final int DECLARE = 20;
    private static final int RAISED = 21;
    private static final int LEAVE = 22;
    private static final int RESTART = 23;
    private static final int RELEASE = 24;
    private static final int JUDGED = 30;
    private static final int OWN_STATE = 31;
    private static final int PEERS_STATE = 32;
    private static final int ASK_HANG = 33;
    private static final int HANG = 34;
    private static final int SEATED = 40;
    private static final int READY = 41;
    private static final int DECLINED = 42;
    private static final int REFUSED = 43;
    private static final int CUT_OFF = 44;
    private static final int PROGRESS = 45;
    private static final int COPY = 60;
    private static final int PERMIT = 61;
    private static final int RECALL = 62;

    private FrameFormat() {}

    static void write(Frame frame, ByteBuf out) {
        if (EnvelopeFormat.write(frame, out)) {
            return;
        } else if (frame instanceof Frame.Open open) {
            out.writeByte(OPEN).writeInt(open.stream()).writeInt(open.declaration());
        } else if (frame instanceof Frame.Close close) {
            out.writeByte(CLOSE).writeInt(close.stream());
        } else if (frame instanceof Frame.Say say) {
            write(say.statement(), out);
        } else if (frame instanceof Frame.Tell tell) {
            write(tell.notice(), out);

        } else if (frame instanceof Frame.Permit permit) {
            out.writeByte(PERMIT)
                    .writeInt(permit.stream())
                    .writeLong(permit.scope())
                    .writeLong(permit.position());
        } else if (frame instanceof Frame.Copy copy) {
            write(copy, out.writeByte(COPY));
        } else if (frame instanceof Frame.Recall) {
            out.writeByte(RECALL);
        } else if (frame instanceof Frame.Explain ask) {
            out.writeByte(EXPLAIN).writeInt(ask.question()).writeLong(ask.run());
        } else if (frame instanceof Frame.Explanation answer) {
            texts(out.writeByte(EXPLANATION).writeInt(answer.question()), answer.explanation());
        } else if (frame instanceof Frame.Found found) {
            Address address = Objects.requireNonNullElse(found.address(), new Address("", ""));
            texts(out.writeByte(FOUND), address.endpoint(), address.scope(), found.json());

        } else if (frame instanceof Frame.Stall stall) {
            out.writeByte(STALL).writeBoolean(stall.stalled());
        } else if (frame instanceof Frame.Probe probe) {
            texts(out.writeByte(PROBE), probe.detail().name());
        } else if (frame instanceof Frame.Located located) {
            PositionFormat.write(located.position(), out.writeByte(LOCATED));
        } else if (frame instanceof Frame.Outside outside) {
            PositionFormat.write(outside.outsider(), out.writeByte(OUTSIDE));
        } else if (frame instanceof Frame.TakePulse ask) {
            PulseFormat.write(ask, out.writeByte(TAKE_PULSE));
        } else if (frame instanceof Frame.Pulse pulse) {
            PulseFormat.write(pulse, out.writeByte(PULSE));
        } else if (frame instanceof Frame.Judged judged) {
            out.writeByte(JUDGED)
                    .writeLong(judged.run())
                    .writeBytes(judged.verdict().toByteArray());
        } else if (frame instanceof Frame.OwnState own) {
            out.writeByte(OWN_STATE).writeBytes(own.state().toByteArray());
        } else if (frame instanceof Frame.PeersState peers) {
            out.writeByte(PEERS_STATE).writeBytes(peers.state().toByteArray());
        } else if (frame instanceof Frame.AskHang ask) {
            out.writeByte(ASK_HANG)
                    .writeLong(ask.run())
                    .writeLong(ask.stallAfterMillis())
                    .writeLong(ask.giveUpAfterMillis());
        } else if (frame instanceof Frame.Hang hang) {
            out.writeByte(HANG).writeLong(hang.run()).writeLong(hang.lastedMillis());
        } else if (frame instanceof Frame.Surveyed) {
            out.writeByte(SURVEYED);
        } else if (frame instanceof Frame.Gpus gpus) {
            PositionFormat.write(gpus.contexts(), out.writeByte(GPUS));
        } else if (frame instanceof Frame.CommandFailed failed) {
            out.writeByte(COMMAND_FAILED).writeInt(failed.status()).writeBoolean(failed.hadRanks());
            texts(out.writeInt(failed.pid()), cutError(failed.error()));
            if (failed.wasRestarted()) {
                out.writeBoolean(failed.wasStopped()).writeBoolean(true);
            } else if (failed.wasStopped()) {
                out.writeBoolean(true);
            }
        } else {
            texts(out.writeByte(FAREWELL), cutError(((Frame.Farewell) frame).reason()));
        }
    }

    /** Throws {@link CorruptedFrameException}, with the cause in words. */
    static Frame read(ByteBuf in) {
        try {
            return readFields(in.readUnsignedByte(), in);
        } catch (IndexOutOfBoundsException e) {
            throw new CorruptedFrameException("a frame ended before its last field", e);
        } catch (IllegalArgumentException e) {
            throw new CorruptedFrameException(e.getMessage(), e);
        }
    }

    static Frame.Hello hello(ByteBuf in) {
        return new Frame.Hello(
                cutName(Text.printable(name(in))),
                in.readLong(),
                in.isReadable() && in.readBoolean(),
                in.isReadable(Long.BYTES) ? in.readLong() : -1);
    }

    static void write(Frame.Hello hello, ByteBuf out) {
        texts(out, cutName(hello.host())).writeLong(hello.stallAfterMillis());
        if (hello.giveUpAfterMillis() >= 0) {
            out.writeBoolean(hello.keepsCopies()).writeLong(hello.giveUpAfterMillis());
        } else if (hello.keepsCopies()) {
            out.writeBoolean(true);
        }
    }

    private static void write(Frame.Copy copy, ByteBuf out) {
        Blob value = copy.value();
        texts(out.writeLong(copy.scope()), copy.key()).writeBoolean(value != null);
        if (value != null) {
            out.writeBytes(value.toByteArray());
        }
    }

    private static Frame readFields(int type, ByteBuf in) {
        return switch (type) {
            case OPEN -> new Frame.Open(in.readInt(), in.readInt());
            case CLOSE -> new Frame.Close(in.readInt());
            case EXPLAIN -> new Frame.Explain(in.readInt(), in.readLong());
            case EXPLANATION -> new Frame.Explanation(in.readInt(), text(in, Link.MOST_FRAME_BYTES));
            case FOUND -> {
                Address address = new Address(name(in), name(in));
                yield new Frame.Found(address.endpoint().isEmpty() ? null : address, text(in, Link.MOST_FRAME_BYTES));
            }
            case FAREWELL -> new Frame.Farewell(error(in));
            case STALL -> new Frame.Stall(in.readBoolean());
            case PROBE -> new Frame.Probe(word(in, Position.Detail.class));
            case LOCATED -> new Frame.Located(PositionFormat.position(in));
            case OUTSIDE -> new Frame.Outside(PositionFormat.outsider(in));
            case TAKE_PULSE -> PulseFormat.takePulse(in);
            case PULSE -> PulseFormat.pulse(in);
            case JUDGED -> new Frame.Judged(in.readLong(), Blob.of(ByteBufUtil.getBytes(in)));
            case OWN_STATE -> new Frame.OwnState(Blob.of(ByteBufUtil.getBytes(in)));
            case PEERS_STATE -> new Frame.PeersState(Blob.of(ByteBufUtil.getBytes(in)));
            case ASK_HANG -> new Frame.AskHang(in.readLong(), in.readLong(), in.readLong());
            case HANG -> new Frame.Hang(in.readLong(), in.readLong());
            case SURVEYED -> new Frame.Surveyed();
            case GPUS -> new Frame.Gpus(PositionFormat.contexts(in));
            case COMMAND_FAILED ->
                new Frame.CommandFailed(
                        in.readInt(),
                        in.readBoolean(),
                        in.readInt(),
                        error(in),
                        in.isReadable() && in.readBoolean(),
                        in.isReadable() && in.readBoolean());
            case DECLARE -> new Frame.Say(new Statement.Declare(in.readInt(), declaration(in)));
            case RAISED -> new Frame.Say(new Statement.Raised(in.readInt(), error(in)));
            case LEAVE -> new Frame.Say(new Statement.Leave(in.readInt(), word(in, Exit.class), error(in)));
            case RESTART -> new Frame.Say(new Statement.Restart(in.readInt()));
            case RELEASE -> new Frame.Say(new Statement.Release(in.readInt()));
            case SEATED -> new Frame.Tell(new Notice.Seated(in.readInt(), in.readLong()));
            case READY -> new Frame.Tell(new Notice.Ready(in.readInt()));
            case DECLINED -> new Frame.Tell(new Notice.Declined(in.readInt()));
            case REFUSED -> new Frame.Tell(new Notice.Refused(in.readInt(), name(in), error(in)));
            case CUT_OFF -> new Frame.Tell(new Notice.CutOff(in.readInt()));
            case PROGRESS -> new Frame.Tell(new Notice.Progress(result(in)));
            case COPY ->
                new Frame.Copy(in.readLong(), name(in), in.readBoolean() ? Blob.of(ByteBufUtil.getBytes(in)) : null);
            case PERMIT -> new Frame.Permit(in.readInt(), in.readLong(), in.readLong());
            case RECALL -> new Frame.Recall();
            default -> EnvelopeFormat.read(type, in);
        };
    }

    private static void write(Statement statement, ByteBuf out) {
        int id = statement.declaration();
        if (statement instanceof Statement.Declare declare) {
            write(declare.what(), out.writeByte(DECLARE).writeInt(id));
        } else if (statement instanceof Statement.Raised raised) {
            texts(out.writeByte(RAISED).writeInt(id), cutError(raised.error()));
        } else if (statement instanceof Statement.Leave leave) {
            texts(out.writeByte(LEAVE).writeInt(id), leave.how().name(), cutError(leave.error()));
        } else {
            out.writeByte(statement instanceof Statement.Restart ? RESTART : RELEASE)
                    .writeInt(id);
        }
    }

    private static void write(Notice notice, ByteBuf out) {
        if (notice instanceof Notice.Seated seated) {
            out.writeByte(SEATED).writeInt(seated.declaration()).writeLong(seated.run());
        } else if (notice instanceof Notice.Ready ready) {
            out.writeByte(READY).writeInt(ready.declaration());
        } else if (notice instanceof Notice.Declined declined) {
            out.writeByte(DECLINED).writeInt(declined.declaration());
        } else if (notice instanceof Notice.Refused refused) {
            texts(out.writeByte(REFUSED).writeInt(refused.declaration()), refused.reason(), cutError(refused.detail()));
        } else if (notice instanceof Notice.CutOff cutOff) {
            out.writeByte(CUT_OFF).writeInt(cutOff.declaration());
        } else {
            write(((Notice.Progress) notice).result(), out.writeByte(PROGRESS));
        }
    }

    private static void write(Declaration what, ByteBuf out) {
        texts(
                out,
                what.role().name(),
                cutName(what.address().endpoint()),
                cutName(what.address().scope()),
                what.hosting().name());
        out.writeInt(what.rank())
                .writeInt(what.worldSize())
                .writeLong(what.process())
                .writeInt(what.pid());
        Expectation told = what.expectation();
        texts(out.writeBoolean(what.returning()), cutName(what.device()), cutName(told.source()));
        out.writeInt(told.rank())
                .writeInt(told.worldSize())
                .writeInt(told.firstOnNode())
                .writeInt(told.countOnNode());
    }

    private static Declaration declaration(ByteBuf in) {
        return new Declaration(
                word(in, Declaration.Role.class),
                new Address(name(in), name(in)),
                word(in, Declaration.Hosting.class),
                in.readInt(),
                in.readInt(),
                in.readLong(),
                in.readInt(),
                in.readBoolean(),
                name(in),
                new Expectation(name(in), in.readInt(), in.readInt(), in.readInt(), in.readInt()));
    }

    private static void write(RunResult result, ByteBuf out) {
        texts(
                out.writeLong(result.number()).writeInt(result.worldSize()),
                result.outcome().name());
        Incident failure = result.firstFailure();
        out.writeBoolean(result.closed()).writeBoolean(failure != null);
        if (failure != null) {
            Worker worker = failure.worker();
            texts(out, failure.how().name(), worker.address());
            out.writeInt(Objects.requireNonNull(worker.pid())).writeInt(Objects.requireNonNull(worker.rank()));
            texts(out, Objects.requireNonNull(worker.host()));
            texts(out.writeLong(failure.atMillis()), failure.error());
        }
    }

    private static RunResult result(ByteBuf in) {
        return new RunResult(
                in.readLong(),
                in.readInt(),
                word(in, RunResult.Outcome.class),
                in.readBoolean(),
                !in.readBoolean()
                        ? null
                        : new Incident(
                                word(in, Exit.class),
                                new Worker(name(in), 0, in.readInt(), in.readInt(), name(in)),
                                in.readLong(),
                                error(in)));
    }
}
