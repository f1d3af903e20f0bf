package dev.muster.internal.net.link;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.limits.RefusedException;
import dev.muster.protocol.BadRequestException;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.List;

/** Requests as a link carries them: whole, and in the newest dialect whichever release sent them. */
public final class WholeRequests {

    private WholeRequests() {}

    public static List<Frame.RequestPart> split(int stream, Request request) {
        ByteBuf bytes = encode(request);
        List<Frame.RequestPart> parts = new ArrayList<>(1);
        while (bytes.isReadable()) {
            Blob piece = Blob.read(bytes, Math.min(bytes.readableBytes(), Link.MOST_DATA_BYTES));
            Frame.Part part = bytes.isReadable()
                    ? Frame.Part.MORE
                    : parts.isEmpty() && isRead(request) ? Frame.Part.READ : Frame.Part.LAST;
            parts.add(new Frame.RequestPart(stream, part, piece));
        }
        return parts;
    }

    public static RefusedException refusalFor(BadRequestException bad) {
        Refusal reason = switch (bad.kind()) {
            case HTTP, NOT_PYTORCH -> Refusal.NOT_PYTORCH;
            case UNKNOWN_OPERATION -> Refusal.BAD_REQUEST;
            case KEY_TOO_LONG -> Refusal.KEY_LENGTH;
            case VALUE_TOO_LARGE -> Refusal.VALUE_SIZE;
            case TOO_MANY_KEYS -> Refusal.KEYS_PER_REQUEST;
        };
        return reason.because(String.valueOf(bad.getMessage()));
    }

    /**
     * An agent holds a stream's next request until one that has a reply has taken effect. So a read that is answered
     * without a trace can be asked again, as nothing has overtaken it, and no client can pile up replies on the server.
     */
    public static boolean hasReply(Request request) {
        return switch (request.operation()) {
            case VALIDATE, SET, MULTI_SET, APPEND, QUEUE_PUSH -> false;
            default -> true;
        };
    }

    private static boolean isRead(Request request) {
        return switch (request.operation()) {
            case GET, MULTI_GET, WAIT, CHECK, QUEUE_LEN, NUM_KEYS, LIST_KEYS -> true;
            default -> request instanceof Request.Add add && add.amount() == 0;
        };
    }

    public static ByteBuf encode(Request request) {
        ByteBuf bytes = Unpooled.buffer();
        Encoder.encode(request, Dialect.V2_2, bytes);
        return bytes;
    }
}
