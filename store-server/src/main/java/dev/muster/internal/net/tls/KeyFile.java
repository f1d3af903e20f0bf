package dev.muster.internal.net.tls;

import dev.muster.internal.net.access.FlagFile;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.List;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.asn1.x509.AlgorithmIdentifier;
import org.bouncycastle.asn1.x509.SubjectPublicKeyInfo;
import org.bouncycastle.util.io.pem.PemObject;
import org.jspecify.annotations.Nullable;

/** The private key of a PEM file: PKCS#8, or the bare RSA and EC forms that openssl and cert-manager write. */
final class KeyFile {
    private static final String PKCS8 = "PRIVATE KEY";
    private static final List<String> FORMS = List.of(PKCS8, "RSA PRIVATE KEY", "EC PRIVATE KEY");

    private final byte[] der;
    private final boolean bare;

    private KeyFile(byte[] der, boolean bare) {
        this.der = der;
        this.bare = bare;
    }

    static KeyFile read(FlagFile file) throws IOException {
        PemObject block = Pem.blocks(file).stream()
                .filter(one -> one.getType().endsWith(PKCS8))
                .findFirst()
                .orElseThrow(() -> file.unusable("holds no private key in PEM form"));
        if (block.getType().startsWith("ENCRYPTED") || !block.getHeaders().isEmpty()) {
            throw file.unusable("is encrypted, and Muster asks for no passphrase; `openssl pkey -in FILE` decrypts it");
        } else if (!FORMS.contains(block.getType())) {
            throw file.unusable("holds a key of the form " + block.getType() + ", not " + String.join(" or ", FORMS));
        }
        return new KeyFile(block.getContent(), !block.getType().equals(PKCS8));
    }

    /** Null unless what the key signs is verified by this one. */
    @Nullable
    PrivateKey partnerOf(PublicKey certified) {
        String algorithm = certified.getAlgorithm();
        try {
            PrivateKey key = KeyFactory.getInstance(algorithm)
                    .generatePrivate(new PKCS8EncodedKeySpec(bare ? wrapped(certified) : der));
            Signature signature = Signature.getInstance(
                    switch (algorithm) {
                        case "RSA" -> "SHA256withRSA";
                        case "EC" -> "SHA256withECDSA";
                        default -> algorithm;
                    });
            signature.initSign(key);
            signature.update(certified.getEncoded());
            byte[] signed = signature.sign();
            signature.initVerify(certified);
            signature.update(certified.getEncoded());
            return signature.verify(signed) ? key : null;
        } catch (GeneralSecurityException | IOException | RuntimeException ofAnotherKind) {
            // Some JDKs throw unchecked for a key of another curve.
            return null;
        }
    }

    /** The JDK reads only PKCS#8, which is the bare key behind the name of its algorithm and curve. The certificate has that name. */
    private byte[] wrapped(PublicKey certified) throws IOException {
        AlgorithmIdentifier algorithm =
                SubjectPublicKeyInfo.getInstance(certified.getEncoded()).getAlgorithm();
        return new PrivateKeyInfo(algorithm, der).getEncoded();
    }
}
