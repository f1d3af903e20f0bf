package dev.muster.internal.host.cluster;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.net.tls.TlsIdentity;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.apache.ratis.client.RaftClient;
import org.apache.ratis.conf.Parameters;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftClientReply;
import org.apache.ratis.protocol.RaftGroup;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeer;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.retry.RetryPolicies;
import org.apache.ratis.thirdparty.com.google.common.base.Throwables;
import org.apache.ratis.thirdparty.com.google.protobuf.ByteString;
import org.apache.ratis.util.IOUtils;
import org.apache.ratis.util.function.CheckedFunction;
import org.jspecify.annotations.Nullable;

/** Asks other members things, over their peer ports and with the members' TLS. It blocks, and is thread-safe. */
final class PeerCalls {
    private static final int MOST_CLIENTS = 32;

    /** Any entry will do: the question is about the member, not its state. */
    private static final long AT_ANY_INDEX = -1;

    /** Ratis wants a name for whom it calls, and does not check it. */
    private static final RaftPeerId CALLEE = RaftPeerId.valueOf("member");

    private record Line(String address, RaftGroupId group) {}

    private final Parameters parameters;
    private final Map<Line, RaftClient> clients = new LinkedHashMap<>();

    PeerCalls(@Nullable TlsIdentity tls) {
        parameters = RaftTuning.parameters(tls);
    }

    static RaftPeer peer(String id, String address) {
        return RaftPeer.newBuilder().setId(id).setAddress(address).build();
    }

    static String reasonOf(Throwable failure) {
        Throwable cause = Throwables.getRootCause(failure);
        String reason =
                Objects.requireNonNullElse(cause.getMessage(), cause.getClass().getSimpleName());
        if (reason.contains("DEADLINE_EXCEEDED")) {
            return "no answer in time";
        } else if (reason.contains("Received fatal alert")) {
            return "it refuses this member's certificate, which its --tls-ca must have signed for use by a client too";
        }
        return Text.cut(Text.printable(reason), Link.MOST_NAME_CHARS);
    }

    /** Null if its folder is empty. */
    @Nullable
    RaftGroupId groupAt(String address) throws ClusterException {
        return call(
                        new Line(address, RaftGroupId.emptyGroupId()),
                        client -> client.getGroupManagementApi(CALLEE).list().getGroupIds())
                .stream()
                .findAny()
                .orElse(null);
    }

    byte[] ask(String address, RaftGroupId group, PeerQuestion question, byte[] detail) throws ClusterException {
        byte[] asked = StateWriter.toBytes(out -> out.text(question.name()).bytes(detail));
        RaftClientReply reply = call(
                new Line(address, group),
                client -> client.io().sendStaleRead(Message.valueOf(ByteString.copyFrom(asked)), AT_ANY_INDEX, CALLEE));
        if (!reply.isSuccess()) {
            throw ClusterException.unavailable(
                    "the member at " + address + " did not answer: " + reasonOf(reply.getException()));
        }
        StateReader in = new StateReader(reply.getMessage().getContent().newInput());
        if (in.flag()) {
            return in.bytes();
        }
        throw in.flag() ? ClusterException.unavailable(in.unicode()) : ClusterException.refused(in.unicode());
    }

    /** The other end of {@link #ask}. */
    static byte[] answer(byte[] asked, Map<PeerQuestion, PeerQuestion.Answerer> answerers) {
        StateReader in = new StateReader(asked);
        String name = in.text();
        try {
            byte[] answer = answerers.entrySet().stream()
                    .filter(known -> known.getKey().name().equals(name))
                    .findAny()
                    .orElseThrow(() -> ClusterException.unavailable(
                            "the member that was asked is starting, or is of another release"))
                    .getValue()
                    .answer(in.bytes());
            return StateWriter.toBytes(out -> out.flag(true).bytes(answer));
        } catch (ClusterException e) {
            return StateWriter.toBytes(
                    out -> out.flag(false).flag(e.isPassing()).unicode(e.explanation()));
        }
    }

    private <T> T call(Line line, CheckedFunction<RaftClient, T, IOException> call) throws ClusterException {
        RaftClient client = clientFor(line);
        try {
            return call.apply(client);
        } catch (IOException | RuntimeException e) {
            // gRPC would wait ever longer before it connects again, and a name may lead elsewhere by now.
            drop(line, client);
            throw ClusterException.unavailable("cannot reach the member at " + line.address + " (" + reasonOf(e) + ")");
        }
    }

    private synchronized RaftClient clientFor(Line line) {
        if (clients.size() >= MOST_CLIENTS) {
            Map.Entry<Line, RaftClient> oldest = clients.entrySet().iterator().next();
            drop(oldest.getKey(), oldest.getValue());
        }
        return clients.computeIfAbsent(
                line,
                unused -> RaftClient.newBuilder()
                        .setProperties(RaftTuning.forClient())
                        .setParameters(parameters)
                        .setRaftGroup(RaftGroup.valueOf(
                                line.group.equals(RaftGroupId.emptyGroupId()) ? RaftGroupId.randomId() : line.group,
                                peer(CALLEE.toString(), line.address)))
                        .setRetryPolicy(RetryPolicies.noRetry())
                        .build());
    }

    /** Closing waits for other threads' calls, so it goes on by itself. */
    private synchronized void drop(Line line, RaftClient client) {
        if (clients.remove(line, client)) {
            Thread closer = new Thread(() -> IOUtils.cleanup(null, client), "muster-peer-close");
            closer.setDaemon(true);
            closer.start();
        }
    }
}
