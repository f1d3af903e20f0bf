package dev.muster.internal.net.link;

import java.util.ArrayDeque;
import java.util.Objects;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * A link between an agent and the host inside it, which share one loop. Frames still pass as bytes, so the host sees
 * exactly what another node's would.
 */
public final class MemoryPipe {
    private static final int MOST_WAITING_FRAMES = 64;

    private final Executor loop;
    private final End agent = new AgentEnd();
    private final End host = new HostEnd();
    private final ArrayDeque<byte[]> toAgent = new ArrayDeque<>();
    private boolean isClosed;

    public MemoryPipe(Executor loop) {
        this.loop = loop;
    }

    public FramePipe agentEnd() {
        return agent;
    }

    public FramePipe hostEnd() {
        return host;
    }

    private void deliverToAgent() {
        for (byte[] frame = toAgent.poll(); frame != null; frame = toAgent.poll()) {
            agent.receive(frame);
        }
        agent.receiver().caughtUp();
        host.receiver().hasRoomAgain();
    }

    private abstract class End implements FramePipe {
        private @Nullable Receiver receiver;

        @Override
        public final void open(Receiver newReceiver) {
            receiver = newReceiver;
        }

        /** The agent's window bounds what one link can have waiting. */
        @Override
        public final void setReading(boolean reading) {}

        @Override
        public final void finish() {
            close();
        }

        @Override
        public final void close() {
            if (!isClosed) {
                isClosed = true;
                loop.execute(() -> {
                    host.receiver().closed(false);
                    agent.receiver().closed(false);
                });
            }
        }

        final Receiver receiver() {
            return Objects.requireNonNull(receiver, "the pipe has not been opened");
        }

        final void receive(byte[] frame) {
            try {
                receiver().received(FrameCodec.fromBytes(frame));
            } catch (RuntimeException | OutOfMemoryError fault) {
                receiver().failed(fault);
            }
        }
    }

    /** Its frames arrive at once, so a write stays ahead of whatever another node sends after hearing of it. */
    private final class AgentEnd extends End {
        @Override
        public boolean hasRoom() {
            return true;
        }

        @Override
        public void write(Frame frame) {
            if (!isClosed) {
                host.receive(FrameCodec.toBytes(frame));
            }
        }
    }

    /** Its frames wait for the loop's next turn, so the agent is never called in the middle of its own call. */
    private final class HostEnd extends End {
        @Override
        public boolean hasRoom() {
            return toAgent.size() < MOST_WAITING_FRAMES;
        }

        @Override
        public void write(Frame frame) {
            if (!isClosed) {
                if (toAgent.isEmpty()) {
                    loop.execute(MemoryPipe.this::deliverToAgent);
                }
                toAgent.add(FrameCodec.toBytes(frame));
            }
        }
    }
}
