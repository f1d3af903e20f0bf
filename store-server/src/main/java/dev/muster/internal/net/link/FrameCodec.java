package dev.muster.internal.net.link;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageCodec;
import io.netty.handler.codec.CorruptedFrameException;
import java.util.List;

/** Frames on a channel, each behind its length. After a bad one it reads nothing more. */
public final class FrameCodec extends ByteToMessageCodec<Frame> {
    private boolean broken;

    public FrameCodec() {
        super(Frame.class);
    }

    /** Without its length. */
    public static byte[] toBytes(Frame frame) {
        ByteBuf out = Unpooled.buffer();
        FrameFormat.write(frame, out);
        return ByteBufUtil.getBytes(out);
    }

    public static Frame fromBytes(byte[] bytes) {
        return FrameFormat.read(Unpooled.wrappedBuffer(bytes));
    }

    @Override
    protected void encode(ChannelHandlerContext context, Frame frame, ByteBuf out) {
        write(frame, out);
    }

    static void write(Frame frame, ByteBuf out) {
        int start = out.writerIndex();
        FrameFormat.write(frame, out.writeInt(0));
        out.setInt(start, out.writerIndex() - start - Integer.BYTES);
    }

    @Override
    protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> frames) {
        if (broken) {
            in.skipBytes(in.readableBytes());
        }
        if (in.readableBytes() < Integer.BYTES) {
            return;
        }
        long length = in.getUnsignedInt(in.readerIndex());
        try {
            if (length > Link.MOST_FRAME_BYTES) {
                throw new CorruptedFrameException(
                        "a frame had " + length + " bytes; the limit is " + Link.MOST_FRAME_BYTES);
            } else if (in.readableBytes() - Integer.BYTES >= length) {
                frames.add(FrameFormat.read(in.skipBytes(Integer.BYTES).readSlice((int) length)));
            }
        } catch (CorruptedFrameException e) {
            broken = true;
            throw e;
        }
    }
}
