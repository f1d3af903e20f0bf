package dev.muster.internal.node.link;

import dev.muster.internal.explain.diagnosis.Advice;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.ClientTls;
import dev.muster.internal.net.tls.TlsIdentity;
import dev.muster.internal.node.common.AgentException;
import dev.muster.internal.node.common.AgentSettings;
import io.netty.channel.Channel;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaders;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** How an agent and its servers know each other: by TLS, by a token, by both or not at all. */
public final class LinkCredentials {
    public static final LinkCredentials NONE = new LinkCredentials(null, "", null);

    private final @Nullable ClientTls tls;

    /** What another subcommand needs, to be let in as this agent is. */
    private final String flags;

    private final @Nullable Token token;

    private LinkCredentials(@Nullable ClientTls tls, String flags, @Nullable Token token) {
        this.tls = tls;
        this.flags = flags;
        this.token = token;
    }

    public static LinkCredentials read(AgentSettings.Security flags) throws AgentException {
        Path certificate = flags.certificate();
        Path key = flags.key();
        Path tokenFile = flags.tokenFile();
        boolean usesTls = flags.https() || flags.authority() != null;
        if ((certificate == null) != (key == null)) {
            throw new AgentException("--tls-cert and --tls-key go together");
        } else if (certificate != null && !usesTls) {
            throw new AgentException("--tls-cert needs --tls-ca, or a --server that starts with https://");
        }
        try {
            TlsIdentity identity = certificate == null || key == null ? null : TlsIdentity.read(certificate, key, null);
            return new LinkCredentials(
                    usesTls ? new ClientTls(flags.authority(), identity) : null,
                    flags.asFlags(),
                    tokenFile == null ? null : Token.read("--link-token-file", tokenFile));
        } catch (IOException e) {
            throw new AgentException(String.valueOf(e.getMessage()));
        }
    }

    public boolean isEmpty() {
        return tls == null && token == null;
    }

    /** Puts TLS, if it is on, below the handlers that the channel has by now. */
    void secure(Channel channel, InetSocketAddress server) {
        if (tls != null) {
            tls.addTo(channel, server.getHostString(), server.getPort());
        }
    }

    void addToken(HttpHeaders request) {
        if (token != null) {
            request.set(HttpHeaderNames.AUTHORIZATION, token.authorization());
        }
    }

    /** What went wrong with TLS, in plain words, or else the other text. */
    String explain(Throwable failure, String otherwise) {
        String fault = tls == null ? null : tls.explain(failure);
        return fault == null ? otherwise : fault;
    }

    String statusPage(String server) {
        return (tls == null ? "http://" : "https://") + server + "/";
    }

    /** Makes the advice's commands reach the server as this agent does. */
    String advise(String advice, String server) {
        return Advice.forServer(advice, tls == null ? server : "https://" + server, flags);
    }
}
