package dev.muster.internal.net.tls;

import dev.muster.internal.net.transport.Transport;
import io.netty.channel.Channel;
import io.netty.handler.ssl.NotSslRecordException;
import io.netty.handler.ssl.SslHandler;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.nio.file.Path;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocketFactory;
import org.jspecify.annotations.Nullable;

/** TLS towards an admin port. The server's certificate must be trusted, and must name the host that was asked for. */
public final class ClientTls {
    private final SSLContext context;
    /** The JDK reuses a connection only for the same factory. */
    private final SSLSocketFactory sockets;

    private final String trusted;

    /** With no authority, it trusts those that the JDK does. */
    public ClientTls(@Nullable Path authority, @Nullable TlsIdentity identity) throws IOException {
        context = TlsContexts.of(identity, TlsContexts.trusting(TlsIdentity.authoritiesIn(authority)));
        sockets = context.getSocketFactory();
        trusted = authority == null ? "a CA that Java trusts; name its CA with --tls-ca" : "the CA in --tls-ca";
    }

    /** Puts it below the channel's handlers. What they write waits for the handshake. */
    public void addTo(Channel channel, String host, int port) {
        // No certificate spells a name with its final dot.
        SSLEngine engine = context.createSSLEngine(host.replaceFirst("\\.$", ""), port);
        engine.setUseClientMode(true);
        SSLParameters parameters = engine.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS");
        engine.setSSLParameters(parameters);
        channel.pipeline().addFirst(Transport.TLS_HANDLER, new SslHandler(engine));
    }

    /** For a connection to an https URL, which checks the name itself. */
    public void addTo(HttpURLConnection connection) {
        ((HttpsURLConnection) connection).setSSLSocketFactory(sockets);
    }

    /** What the server has wrong, in plain words, or null if TLS is not to blame. */
    public @Nullable String explain(Throwable failure) {
        String fault = CertificateFault.of(failure, trusted);
        if (fault != null) {
            return "its certificate " + fault;
        }
        String other = null;
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            String message = String.valueOf(cause.getMessage());
            if (cause instanceof NotSslRecordException || message.contains("nrecognized SSL message")) {
                return "it does not speak TLS; start it with --tls-cert, or leave out --tls-ca and https://";
            } else if (cause instanceof SSLException) {
                other = "TLS failed: " + message;
            } else if (cause instanceof IOException) {
                // The connection broke, as it may without TLS.
                other = null;
            }
        }
        return other;
    }
}
