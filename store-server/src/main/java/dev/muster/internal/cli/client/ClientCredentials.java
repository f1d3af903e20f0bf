package dev.muster.internal.cli.client;

import dev.muster.internal.net.access.Token;
import dev.muster.internal.net.tls.ClientTls;
import dev.muster.internal.net.tls.TlsIdentity;
import dev.muster.internal.node.common.AgentSettings;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags by which a subcommand and a server know each other. They are those of {@code muster run} and of the server. */
public final class ClientCredentials {
    @Option(
            names = "--tls-ca",
            paramLabel = "FILE",
            description =
                    "Call over TLS, and trust this CA. Default: no TLS, or for an https:// server the CAs that Java trusts.")
    @Nullable
    Path authority;

    @Option(names = "--tls-cert", paramLabel = "FILE", description = "A certificate for a server with --tls-client-ca.")
    @Nullable
    Path certificate;

    @Option(names = "--tls-key", paramLabel = "FILE", description = "The key of --tls-cert.")
    @Nullable
    Path key;

    @Option(
            names = "--admin-token-file",
            paramLabel = "FILE",
            description = "Holds the server's admin token, which lets any host or user read and change things.")
    @Nullable
    Path adminTokenFile;

    @Option(
            names = "--link-token-file",
            paramLabel = "FILE",
            description = "Holds the server's link token, which lets you read but change nothing.")
    @Nullable
    Path linkTokenFile;

    static ClientCredentials of(AgentSettings.Security flags) {
        ClientCredentials same = new ClientCredentials();
        same.authority = flags.authority();
        same.certificate = flags.certificate();
        same.key = flags.key();
        same.linkTokenFile = flags.tokenFile();
        return same;
    }

    /** @param identifies false for a call that every server answers, so that a file which is not there yet does no harm */
    AdminClient clientOf(ServerAddress server, boolean identifies) throws ClientException {
        ServerAddress reached = authority == null ? server : server.overTls();
        try {
            ClientTls tls = reached.https() ? new ClientTls(authority, identifies ? readIdentity() : null) : null;
            return new AdminClient(reached, tls, identifies ? readToken() : null);
        } catch (IOException e) {
            throw new ClientException(ClientCommand.USAGE, String.valueOf(e.getMessage()));
        }
    }

    /** What to append to a suggested command, so that it is let in as this one is. */
    String asFlags() {
        return new AgentSettings.Security(false, authority, certificate, key, linkTokenFile).asFlags()
                + (adminTokenFile == null ? "" : " --admin-token-file " + adminTokenFile);
    }

    private @Nullable TlsIdentity readIdentity() throws IOException {
        if ((certificate == null) != (key == null)) {
            throw new IOException("--tls-cert and --tls-key go together");
        }
        return certificate == null || key == null ? null : TlsIdentity.read(certificate, key, null);
    }

    private @Nullable Token readToken() throws IOException {
        if (adminTokenFile != null) {
            return Token.read(adminTokenFile);
        }
        return linkTokenFile == null ? null : Token.read("--link-token-file", linkTokenFile);
    }
}
