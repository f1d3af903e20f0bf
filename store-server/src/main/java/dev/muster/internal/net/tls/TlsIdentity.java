package dev.muster.internal.net.tls;

import dev.muster.internal.net.access.FlagFile;
import java.io.IOException;
import java.nio.file.Path;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What {@code --tls-key}, {@code --tls-cert} and {@code --tls-ca} hold.
 *
 * @param chain the key's own certificate first
 * @param authorities empty without {@code --tls-ca}
 */
public record TlsIdentity(PrivateKey key, List<X509Certificate> chain, List<X509Certificate> authorities) {
    /** The exception's message is fit for the user. */
    public static TlsIdentity read(Path certificate, Path key, @Nullable Path authority) throws IOException {
        FlagFile chainFile = new FlagFile("--tls-cert", certificate);
        FlagFile keyFile = new FlagFile("--tls-key", key);
        List<X509Certificate> chain = new ArrayList<>(Pem.certificates(chainFile));
        KeyFile secret = KeyFile.read(keyFile);
        for (int i = 0; i < chain.size(); i++) {
            PrivateKey partner = secret.partnerOf(chain.get(i).getPublicKey());
            if (partner != null) {
                // Some tools write a chain from its root down.
                Collections.reverse(chain.subList(0, i + 1));
                return new TlsIdentity(partner, List.copyOf(chain), authoritiesIn(authority));
            }
        }
        throw keyFile.unusable("does not match the certificate in " + chainFile
                + ". They must be one pair, of RSA, Ed25519, or EC on P-256, P-384 or P-521.");
    }

    static List<X509Certificate> authoritiesIn(@Nullable Path file) throws IOException {
        return file == null ? List.of() : Pem.certificates(new FlagFile("--tls-ca", file));
    }

    /** Without the key. */
    @Override
    public String toString() {
        return chain.get(0).getSubjectX500Principal().getName();
    }
}
