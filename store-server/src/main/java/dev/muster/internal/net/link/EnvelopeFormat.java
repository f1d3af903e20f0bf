package dev.muster.internal.net.link;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.protocol.Blob;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;

/** The frames that begin a link, number its other frames and carry requests, as bytes. The numbers here are part of the protocol. */
final class EnvelopeFormat {
    private static final int RESUME = 50;
    private static final int RESUMED = 51;
    private static final int NUMBERED = 52;
    private static final int ACK = 53;
    private static final int REQUEST_PART = 54;
    private static final int REPLY_PART = 55;
    private static final int REJECT = 56;
    private static final int GOODBYE = 57;
    private static final int LIFELINE = 58;
    private static final int MOST_MEMBERS = 16;

    private EnvelopeFormat() {}

    /** Returns false if the frame is not one of these. */
    static boolean write(Frame frame, ByteBuf out) {
        if (frame instanceof Frame.Numbered numbered) {
            FrameFormat.write(numbered.frame(), out.writeByte(NUMBERED).writeLong(numbered.number()));
        } else if (frame instanceof Frame.Ack ack) {
            out.writeByte(ACK).writeLong(ack.number());
        } else if (frame instanceof Frame.RequestPart part) {
            out.writeByte(REQUEST_PART).writeInt(part.stream());
            out.writeBoolean(part.part() != Frame.Part.MORE).writeBoolean(part.part() == Frame.Part.READ);
            part.bytes().copyTo(out);
        } else if (frame instanceof Frame.ReplyPart reply) {
            out.writeByte(REPLY_PART).writeInt(reply.stream()).writeLong(reply.number());
            reply.bytes().copyTo(out.writeBoolean(reply.quiet()).writeBoolean(reply.last()));
        } else if (frame instanceof Frame.Resume resume) {
            out.writeByte(RESUME).writeLong(resume.link()).writeBoolean(resume.returning());
            FrameFormat.write(resume.hello(), out.writeLong(resume.received()));
        } else if (frame instanceof Frame.Resumed resumed) {
            RequestDecoder.Limits limits = resumed.limits();
            out.writeByte(RESUMED).writeLong(resumed.stallAfterMillis());
            out.writeInt(limits.keyBytes()).writeInt(limits.valueBytes()).writeInt(limits.keysPerRequest());
            FieldFormat.each(out, resumed.members(), member -> FieldFormat.texts(out, member));
        } else if (frame instanceof Frame.Reject reject) {
            out.writeByte(REJECT).writeInt(reject.stream());
            FieldFormat.texts(out, reject.reason().name(), FieldFormat.cutError(reject.detail()));
        } else if (frame instanceof Frame.Goodbye) {
            out.writeByte(GOODBYE);
        } else if (frame instanceof Frame.Lifeline lifeline) {
            out.writeByte(LIFELINE).writeLong(lifeline.link()).writeInt(lifeline.port());
        } else {
            return false;
        }
        return true;
    }

    static Frame read(int type, ByteBuf in) {
        return switch (type) {
            case RESUME -> new Frame.Resume(in.readLong(), in.readBoolean(), in.readLong(), FrameFormat.hello(in));
            case RESUMED ->
                new Frame.Resumed(
                        in.readLong(),
                        new RequestDecoder.Limits(in.readInt(), in.readInt(), in.readInt()),
                        FieldFormat.list(in, MOST_MEMBERS, () -> FieldFormat.name(in)));
            case NUMBERED -> numbered(in.readLong(), in);
            case ACK -> new Frame.Ack(in.readLong());
            case REQUEST_PART ->
                new Frame.RequestPart(in.readInt(), part(in.readBoolean(), in.readBoolean()), rest(in));
            case REPLY_PART ->
                new Frame.ReplyPart(in.readInt(), in.readLong(), in.readBoolean(), in.readBoolean(), rest(in));
            case REJECT -> new Frame.Reject(in.readInt(), FieldFormat.word(in, Refusal.class), FieldFormat.error(in));
            case GOODBYE -> new Frame.Goodbye();
            case LIFELINE -> new Frame.Lifeline(in.readLong(), in.readInt());
            default -> throw new IllegalArgumentException("a frame had the unknown type " + type);
        };
    }

    private static Frame numbered(long number, ByteBuf in) {
        if (in.getUnsignedByte(in.readerIndex()) == NUMBERED) {
            throw new IllegalArgumentException("a frame had two numbers");
        }
        return new Frame.Numbered(number, FrameFormat.read(in));
    }

    private static Frame.Part part(boolean last, boolean read) {
        return !last ? Frame.Part.MORE : read ? Frame.Part.READ : Frame.Part.LAST;
    }

    private static Blob rest(ByteBuf in) {
        return Blob.read(in, in.readableBytes());
    }
}
