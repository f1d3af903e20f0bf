package dev.muster.internal.net.tls;

import dev.muster.internal.net.transport.Transport;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.ssl.SslHandler;
import java.io.IOException;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.Arrays;
import java.util.List;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLPeerUnverifiedException;
import javax.net.ssl.X509TrustManager;
import org.jspecify.annotations.Nullable;

/**
 * The admin port's TLS. The handshake only proves that a client has the key of whatever certificate it shows. Whether
 * that certificate is trusted is for {@link #faultOfClient} to say, so that a refusal can give its reason, and a token
 * can stand in.
 */
public final class ServerTls {
    public static final String NO_CERTIFICATE = "no client certificate was sent";

    private final SSLContext context;
    private final @Nullable X509TrustManager clients;

    /** With no client authority, no client is asked for a certificate. */
    public ServerTls(TlsIdentity identity, List<X509Certificate> clientAuthorities) throws IOException {
        context = TlsContexts.of(identity, new JudgedLater(clientAuthorities));
        clients = clientAuthorities.isEmpty() ? null : TlsContexts.trusting(clientAuthorities);
    }

    public boolean asksForCertificates() {
        return clients != null;
    }

    /** Puts it right after this handler. */
    public void addAfter(ChannelHandlerContext handler) {
        SSLEngine engine = context.createSSLEngine();
        engine.setUseClientMode(false);
        engine.setWantClientAuth(clients != null);
        handler.pipeline().addAfter(handler.name(), Transport.TLS_HANDLER, new SslHandler(engine));
    }

    /** What is wrong with the certificate of this channel's client, or null if a client CA vouches for it. */
    public @Nullable String faultOfClient(Channel channel) {
        SslHandler tls = channel.pipeline().get(SslHandler.class);
        if (clients == null || tls == null) {
            return NO_CERTIFICATE;
        }
        try {
            X509Certificate[] chain = Arrays.stream(tls.engine().getSession().getPeerCertificates())
                    .map(X509Certificate.class::cast)
                    .toArray(X509Certificate[]::new);
            clients.checkClientTrusted(chain, chain[0].getPublicKey().getAlgorithm());
            // The JDK skips the dates of a certificate that is itself among the trusted.
            chain[0].checkValidity();
            return null;
        } catch (SSLPeerUnverifiedException e) {
            return NO_CERTIFICATE;
        } catch (CertificateException e) {
            return "the client certificate " + CertificateFault.of(e, "the CA in the server's --tls-client-ca");
        }
    }

    /** It names the authorities, so that a browser does not offer its user's other certificates. */
    private record JudgedLater(List<X509Certificate> authorities) implements X509TrustManager {
        @Override
        public void checkClientTrusted(X509Certificate[] chain, String keyType) {}

        @Override
        public void checkServerTrusted(X509Certificate[] chain, String keyType) throws CertificateException {
            throw new CertificateException("the admin port calls no server");
        }

        @Override
        public X509Certificate[] getAcceptedIssuers() {
            return authorities.toArray(X509Certificate[]::new);
        }
    }
}
