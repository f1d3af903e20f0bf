package dev.muster.protocol;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** One connection's decoder, with a meter that checks it, and the requests that it has given so far. */
final class Feed implements RequestDecoder.Meter, AutoCloseable {
    static final RequestDecoder.Limits ROOMY = new RequestDecoder.Limits(8192, 8 << 20, 131_072);

    final RequestDecoder decoder;
    final List<Request> requests = new ArrayList<>();
    long reserved;
    long mostReserved;
    long budget = Long.MAX_VALUE;

    static final class OverBudget extends RuntimeException {}

    Feed() {
        this(ROOMY);
    }

    Feed(RequestDecoder.Limits limits) {
        decoder = new RequestDecoder(limits, this);
    }

    /** A feed that has had the current dialect's greeting. */
    static Feed greeted(RequestDecoder.Limits limits) {
        Feed feed = new Feed(limits).bytes(wire(Dialect.V2_2, new Request.Validate()));
        feed.requests.clear();
        return feed;
    }

    static byte[] wire(Dialect dialect, Request... requests) {
        return wire(dialect, List.of(requests));
    }

    static byte[] wire(Dialect dialect, List<Request> requests) {
        ByteBuf out = Unpooled.buffer();
        requests.forEach(request -> Encoder.encode(request, dialect, out));
        byte[] bytes = ByteBufUtil.getBytes(out);
        out.release();
        return bytes;
    }

    Feed bytes(byte[] bytes) {
        return bytes(bytes, 0, bytes.length);
    }

    Feed bytes(byte[] bytes, int from, int to) {
        byte[] segment = Arrays.copyOfRange(bytes, from, to);
        ByteBuf in = Unpooled.wrappedBuffer(segment);
        for (Request request = decoder.decode(in); request != null; request = decoder.decode(in)) {
            requests.add(request);
        }
        if (in.isReadable()) {
            throw new AssertionError("the decoder left input unread");
        }
        // A server reuses its buffer, so nothing may still point into it.
        Arrays.fill(segment, (byte) 0x55);
        return this;
    }

    Feed splitAt(byte[] bytes, int cut) {
        return bytes(bytes, 0, cut).bytes(bytes, cut, bytes.length);
    }

    Feed inSegments(byte[] bytes, int size) {
        for (int from = 0; from < bytes.length; from += size) {
            bytes(bytes, from, Math.min(bytes.length, from + size));
        }
        return this;
    }

    /** The client stops sending for a while. */
    Feed silence() {
        if (decoder.awaitsSilence()) {
            requests.add(decoder.decodeSilence());
        }
        return this;
    }

    @Override
    public void reserve(long bytes) {
        if (reserved + bytes > budget) {
            throw new OverBudget();
        }
        reserved += bytes;
        mostReserved = Math.max(mostReserved, reserved);
    }

    @Override
    public void release(long bytes) {
        if (bytes < 0 || bytes > reserved) {
            throw new AssertionError("released " + bytes + " bytes of " + reserved);
        }
        reserved -= bytes;
    }

    @Override
    public void close() {
        decoder.close();
        if (reserved != 0) {
            throw new AssertionError(reserved + " bytes were never released");
        }
    }
}
