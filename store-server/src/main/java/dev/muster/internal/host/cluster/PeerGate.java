package dev.muster.internal.host.cluster;

import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.access.SocketOwners;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.Objects;
import java.util.Set;
import org.apache.ratis.thirdparty.io.grpc.ForwardingServerCall;
import org.apache.ratis.thirdparty.io.grpc.ForwardingServerCallListener;
import org.apache.ratis.thirdparty.io.grpc.Grpc;
import org.apache.ratis.thirdparty.io.grpc.Metadata;
import org.apache.ratis.thirdparty.io.grpc.ServerCall;
import org.apache.ratis.thirdparty.io.grpc.ServerCallHandler;
import org.apache.ratis.thirdparty.io.grpc.ServerInterceptor;
import org.apache.ratis.thirdparty.io.grpc.Status;
import org.jspecify.annotations.Nullable;

/** Stands before the peer port. Whoever passes it can take over every job, so by default only members do. */
final class PeerGate implements ServerInterceptor {
    private static final Set<String> WRITING = Set.of("appendEntries", "installSnapshot", "requestVote");
    private static final Set<String> RENAMING = Set.of("installSnapshot", "requestVote");

    private final ClusterSettings settings;
    private final AllowList allowed;
    private final MemberHosts members;
    private final DataFolder folder;

    PeerGate(ClusterSettings settings, AllowList allowed, MemberHosts members, DataFolder folder) {
        this.settings = settings;
        this.allowed = allowed;
        this.members = members;
        this.folder = folder;
    }

    @Override
    public <Q, A> ServerCall.Listener<Q> interceptCall(
            ServerCall<Q, A> call, Metadata headers, ServerCallHandler<Q, A> next) {
        String refusal = refusalOf(
                (InetSocketAddress) Objects.requireNonNull(call.getAttributes().get(Grpc.TRANSPORT_ATTR_REMOTE_ADDR)),
                (InetSocketAddress) Objects.requireNonNull(call.getAttributes().get(Grpc.TRANSPORT_ATTR_LOCAL_ADDR)));
        if (refusal != null) {
            call.close(Status.PERMISSION_DENIED.withDescription(refusal), new Metadata());
            return new ServerCall.Listener<>() {};
        }
        String method = String.valueOf(call.getMethodDescriptor().getBareMethodName());
        ServerCall.Listener<Q> ratis = next.startCall(RENAMING.contains(method) ? new Forcing<>(call) : call, headers);
        return WRITING.contains(method) ? new WhileThereIsRoom<>(call, ratis) : ratis;
    }

    private @Nullable String refusalOf(InetSocketAddress peer, InetSocketAddress local) {
        if (settings.self() == null) {
            return "it has no --peers";
        } else if (!allowed.allows(peer.getAddress())) {
            return "this host is not in its --allow";
        } else if (settings.tls() != null || allowed.names(peer.getAddress())) {
            return null;
        } else if (SocketOwners.isOnThisHost(peer, local)) {
            return SocketOwners.isOwnUserOrRoot(peer, local) ? null : "it runs as another user; give it --allow";
        }
        return members.include(peer.getAddress())
                ? null
                : "it knows no member at " + NetUtil.toAddressString(peer.getAddress())
                        + ". Let a new member in with `muster cluster replace`, or name the address in its --allow";
    }

    /** What an answer promises must be on disk before it is sent. */
    private final class Forcing<Q, A> extends ForwardingServerCall.SimpleForwardingServerCall<Q, A> {
        Forcing(ServerCall<Q, A> call) {
            super(call);
        }

        @Override
        public void sendMessage(A answer) {
            try {
                folder.forceNames();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            super.sendMessage(answer);
        }
    }

    /** Ratis cannot go on after a failed write. To the others, this member is down until it has room. */
    private final class WhileThereIsRoom<Q> extends ForwardingServerCallListener.SimpleForwardingServerCallListener<Q> {
        private final ServerCall<Q, ?> call;
        private boolean hasRefused;

        WhileThereIsRoom(ServerCall<Q, ?> call, ServerCall.Listener<Q> ratis) {
            super(ratis);
            this.call = call;
        }

        @Override
        public void onMessage(Q request) {
            if (!hasRefused && folder.isFull()) {
                hasRefused = true;
                call.close(Status.RESOURCE_EXHAUSTED.withDescription(DataFolder.FULL), new Metadata());
            } else if (!hasRefused) {
                super.onMessage(request);
            }
        }

        @Override
        public void onHalfClose() {
            if (!hasRefused) {
                super.onHalfClose();
            }
        }
    }
}
