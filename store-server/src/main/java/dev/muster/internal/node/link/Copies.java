package dev.muster.internal.node.link;

import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.WholeRequests;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a server has lent to one link, as the replies to the requests that PyTorch would send for it. */
final class Copies {
    /** Beyond this the oldest copies are dropped, which costs only a request to the server. */
    static final int MOST_BYTES = 4 << 20;

    private static final int ENTRY_BYTES = 200;
    private static final int LONGEST_REQUEST_BYTES = 512;

    private static final byte CHECK_OPCODE =
            WholeRequests.encode(new Request.Check(List.of())).getByte(0);

    private record Asked(long scope, ByteBuffer request) {}

    /** The one that was used longest ago comes first. */
    private final Map<Asked, byte[]> replies = new LinkedHashMap<>(2, 0.75f, true);

    private final Set<Asked> absences = new HashSet<>(2);
    private long bytes;

    void add(Frame.Copy copy) {
        Blob value = copy.value();
        if (value == null) {
            absences.add(add(copy.scope(), new Request.Check(List.of(copy.key())), Reply.Status.NOT_READY));
        } else {
            add(copy.scope(), new Request.Wait(List.of(copy.key())), Reply.Status.READY);
            add(copy.scope(), new Request.Get(copy.key()), new Reply.Value(value));
        }
    }

    /** Null unless the bytes are exactly one request that has a copy. */
    byte @Nullable [] replyTo(long scope, ByteBuf request) {
        return request.readableBytes() > LONGEST_REQUEST_BYTES ? null : replies.get(asked(scope, request));
    }

    /**
     * A set has no reply, so its writer may tell a neighbour of it before any recall could come. After anything that may
     * be a write, the next poll therefore follows it to the server.
     */
    void forwarding(ByteBuf request) {
        if (!absences.isEmpty() && request.getByte(request.readerIndex()) != CHECK_OPCODE) {
            List.copyOf(absences).forEach(this::drop);
        }
    }

    void clear() {
        absences.clear();
        replies.clear();
        bytes = 0;
    }

    private Asked add(long scope, Request request, Reply reply) {
        Asked asked = asked(scope, WholeRequests.encode(request));
        byte[] answer = ByteBufUtil.getBytes(Encoder.view(reply));
        byte[] old = replies.put(asked, answer);
        bytes += costOf(asked, answer) - (old == null ? 0 : costOf(asked, old));
        while (bytes > MOST_BYTES) {
            drop(replies.keySet().iterator().next());
        }
        return asked;
    }

    private void drop(Asked asked) {
        bytes -= costOf(asked, Objects.requireNonNull(replies.remove(asked)));
        absences.remove(asked);
    }

    private static Asked asked(long scope, ByteBuf request) {
        return new Asked(scope, ByteBuffer.wrap(ByteBufUtil.getBytes(request)));
    }

    private static long costOf(Asked asked, byte[] reply) {
        return ENTRY_BYTES + (long) asked.request.capacity() + reply.length;
    }
}
