package dev.muster.internal.cli;

import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.FlagFile;
import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.Pem;
import dev.muster.internal.net.tls.ServerTls;
import dev.muster.internal.net.tls.TlsIdentity;
import java.io.IOException;
import java.nio.file.Path;
import java.security.cert.X509Certificate;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The server's flags for TLS, and for who may open a link. */
final class TlsOptions {
    @Option(
            names = "--tls-cert",
            paramLabel = "FILE",
            description = "The admin port's certificate and its chain, as PEM. Default: no TLS.")
    @Nullable
    Path certificate;

    @Option(names = "--tls-key", paramLabel = "FILE", description = "The key of --tls-cert, as PEM. Default: none.")
    @Nullable
    Path key;

    @Option(
            names = "--tls-ca",
            paramLabel = "FILE",
            description = "The CA by which the members of a cluster know each other. Default: none.")
    @Nullable
    Path authority;

    @Option(
            names = "--tls-client-ca",
            paramLabel = "FILE",
            description =
                    "Let muster run in only with a certificate that this CA signed, or with the link token. Default: none.")
    @Nullable
    Path clientAuthority;

    @Option(
            names = "--link-token-file",
            paramLabel = "FILE",
            description =
                    "Let muster run in only with the token in this file, or with a client certificate. Default: none.")
    @Nullable
    Path linkTokenFile;

    /** Null without TLS. Throws {@link IllegalArgumentException} for flags that do not go together. */
    @Nullable
    TlsIdentity readIdentity() throws IOException {
        if (certificate != null && key != null) {
            return TlsIdentity.read(certificate, key, authority);
        } else if (certificate != null || key != null) {
            throw new IllegalArgumentException("--tls-cert and --tls-key go together");
        } else if (authority != null || clientAuthority != null) {
            throw new IllegalArgumentException(
                    (authority != null ? "--tls-ca" : "--tls-client-ca") + " needs --tls-cert and --tls-key");
        }
        return null;
    }

    @Nullable
    ServerTls forAdminPort(@Nullable TlsIdentity identity) throws IOException {
        if (identity == null) {
            return null;
        }
        return new ServerTls(identity, readClientAuthorities());
    }

    @Nullable
    Token readLinkToken() throws IOException {
        return linkTokenFile == null ? null : Token.read("--link-token-file", linkTokenFile);
    }

    /** Returns a warning for each setting that protects less than it seems to. */
    List<String> warnings(@Nullable TlsIdentity identity, ServerSettings stores, boolean hasPeers) throws IOException {
        List<String> warnings = new ArrayList<>();
        if (identity != null) {
            Instant end = identity.chain().get(0).getNotAfter().toInstant();
            if (end.isBefore(Instant.now())) {
                warnings.add("The certificate in --tls-cert expired at " + end + ", so clients will refuse it.");
            }
        } else if (linkTokenFile != null) {
            warnings.add("The link token travels in the clear. Add --tls-cert and --tls-key.");
        }
        boolean guarded = clientAuthority != null || linkTokenFile != null;
        if (guarded && stores.hasPort()) {
            warnings.add(
                    "`muster run` needs a credential, but the store on --port is unguarded: any host in --allow can use it."
                            + " Close it with --port off.");
        }
        if (guarded && stores.leasing() != null) {
            warnings.add(
                    "`muster run` needs a credential, but the stores on --lease-ports are unguarded: any host in --allow can"
                            + " use them.");
        }
        if (guarded && hasPeers && identity == null) {
            warnings.add(
                    "`muster run` needs a credential, but --peer-port is unguarded: any host in --allow can use it. Add --tls-cert, --tls-key and --tls-ca.");
        } else if (hasPeers
                && identity != null
                && !Collections.disjoint(identity.authorities(), readClientAuthorities())) {
            warnings.add(
                    "--tls-ca and --tls-client-ca share a CA, so a node's certificate also makes it a member. Sign the nodes' with another.");
        }
        return warnings;
    }

    private List<X509Certificate> readClientAuthorities() throws IOException {
        return clientAuthority == null ? List.of() : Pem.certificates(new FlagFile("--tls-client-ca", clientAuthority));
    }
}
