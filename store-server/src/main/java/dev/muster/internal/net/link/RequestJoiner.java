package dev.muster.internal.net.link;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.protocol.BadRequestException;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.List;

/** Turns the parts that {@link WholeRequests} made into their request again. One thread may use it. */
public final class RequestJoiner {
    /** The parts have been counted already. */
    private static final RequestDecoder.Meter UNMETERED = new RequestDecoder.Meter() {
        @Override
        public void reserve(long bytes) {}

        @Override
        public void release(long bytes) {}
    };

    private final RequestDecoder.Limits limits;
    private final ByteBuf piece = Unpooled.buffer();

    public RequestJoiner(RequestDecoder.Limits limits) {
        this.limits = limits;
    }

    /** Throws {@link RefusedException} unless the pieces are exactly one request, within the limits. */
    public Request join(List<Blob> pieces) {
        try (RequestDecoder decoder = new RequestDecoder(limits, UNMETERED, Dialect.V2_2)) {
            for (int i = 0; i < pieces.size(); i++) {
                Request request = decoder.decode(pieces.get(i).copyTo(piece.clear()));
                if (request != null && i == pieces.size() - 1 && !piece.isReadable()) {
                    return request;
                } else if (request != null) {
                    break;
                }
            }
            throw Refusal.BAD_REQUEST.because("its agent sent more or less than one request");
        } catch (BadRequestException bad) {
            throw WholeRequests.refusalFor(bad);
        }
    }
}
