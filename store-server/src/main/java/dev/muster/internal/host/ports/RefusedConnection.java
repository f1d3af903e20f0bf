package dev.muster.internal.host.ports;

import dev.muster.internal.core.limits.RefusedException;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.host.shared.Admission;
import dev.muster.internal.net.transport.ClientSocket;
import dev.muster.internal.net.transport.LoopBuffers;
import dev.muster.protocol.BadRequestException;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.util.NetUtil;
import java.net.InetSocketAddress;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Turns a connection away so that its client fails at once. From 2.5 PyTorch retries for minutes if it is closed before
 * its ping is echoed, and gives up if it is closed after.
 */
final class RefusedConnection implements RequestDecoder.Meter {
    private static final long PATIENCE_SECONDS = 5;

    private final StorePort store;
    private final Admission admission;
    private final ClientSocket socket;
    private final RefusedException why;
    private final RequestDecoder greeting = new RequestDecoder(new RequestDecoder.Limits(0, 0, 0), this);
    private final Future<?> deadline;
    private @Nullable Integer pid;
    private boolean reportable;

    RefusedConnection(StorePort store, Admission admission, ClientSocket socket, RefusedException why) {
        this.store = store;
        this.admission = admission;
        this.socket = socket;
        this.why = why;
        reportable = !admission.mayLinger();
        deadline = store.loop().schedule(this::dismiss, reportable ? 0 : PATIENCE_SECONDS, TimeUnit.SECONDS);
    }

    void ready() {
        LoopBuffers buffers = LoopBuffers.ofThisLoop();
        ByteBuf in = buffers.read(socket);
        reportable |= in != null && in.isReadable();
        if (in == null || !isStillGreeting(in, buffers)) {
            deadline.cancel(false);
            dismiss();
        }
    }

    /** With limits of zero the decoder holds nothing. */
    @Override
    public void reserve(long bytes) {}

    @Override
    public void release(long bytes) {}

    private boolean isStillGreeting(ByteBuf in, LoopBuffers buffers) {
        try {
            for (Request request = greeting.decode(in); request != null; request = greeting.decode(in)) {
                if (request instanceof Request.Ping ping && pid == null) {
                    pid = ping.nonce();
                    ByteBuf echo = buffers.emptyOutput();
                    Encoder.encode(new Reply.Pong(ping.nonce()), echo);
                    buffers.writeIfPossible(socket, ByteBufUtil.getBytes(echo));
                } else if (!(request instanceof Request.Validate)) {
                    return false;
                }
            }
            return true;
        } catch (BadRequestException pastTheGreeting) {
            return false;
        }
    }

    private void dismiss() {
        socket.close();
        admission.dismissed();
        // A bare connect and close is a probe, whoever sends it.
        if (reportable) {
            InetSocketAddress peer = socket.peer();
            store.refused(why, new Worker(NetUtil.toAddressString(peer.getAddress()), peer.getPort(), pid, null));
        }
    }
}
