package dev.muster.internal.transport;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The private key of a PEM file: PKCS#8, or the bare RSA and EC forms that openssl and cert-manager write. */
final class KeyFile {
    private static final String PKCS8 = "PRIVATE KEY";
    private static final List<String> FORMS = List.of(PKCS8, "RSA PRIVATE KEY", "EC PRIVATE KEY");

    private static final int SEQUENCE = 0x30;
    private static final int OCTET_STRING = 0x04;
    private static final byte[] VERSION_ZERO = {0x02, 0x01, 0x00};
    /** In a length's first byte: the other bits count the bytes that follow. */
    private static final int LONG_FORM = 0x80;

    private final byte[] der;
    private final boolean bare;

    private KeyFile(byte[] der, boolean bare) {
        this.der = der;
        this.bare = bare;
    }

    static KeyFile read(FlagFile file) throws IOException {
        Pem.Block block = Pem.blocks(file).stream()
                .filter(one -> one.label.endsWith(PKCS8))
                .findFirst()
                .orElseThrow(() -> file.unusable("holds no private key in PEM form"));
        if (block.label.startsWith("ENCRYPTED") || block.body.contains("4,ENCRYPTED")) {
            throw file.unusable("is encrypted, and Muster asks for no passphrase; `openssl pkey -in FILE` decrypts it");
        } else if (!FORMS.contains(block.label)) {
            throw file.unusable("holds a key of the form " + block.label + ", not " + String.join(" or ", FORMS));
        }
        return new KeyFile(block.decode(file), !block.label.equals(PKCS8));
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
        } catch (GeneralSecurityException | RuntimeException ofAnotherKind) {
            // Some JDKs throw unchecked for a key of another curve.
            return null;
        }
    }

    /** PKCS#8 is the bare key behind the name of its algorithm and curve, which opens the public key too. */
    private byte[] wrapped(PublicKey certified) {
        ByteBuffer info = ByteBuffer.wrap(certified.getEncoded());
        enter(info);
        int start = info.position();
        int length = enter(info);
        byte[] algorithm = Arrays.copyOfRange(info.array(), start, info.position() + length);
        return element(SEQUENCE, VERSION_ZERO, algorithm, element(OCTET_STRING, der));
    }

    /** Passes a DER element's tag and length, and returns the length. */
    private static int enter(ByteBuffer in) {
        in.get();
        int first = Byte.toUnsignedInt(in.get());
        if (first < LONG_FORM) {
            return first;
        }
        int length = 0;
        for (int i = LONG_FORM; i < first; i++) {
            length = length << Byte.SIZE | Byte.toUnsignedInt(in.get());
        }
        return length;
    }

    private static byte[] element(int tag, byte[]... parts) {
        int length = Arrays.stream(parts).mapToInt(part -> part.length).sum();
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        out.write(tag);
        int lengthBytes = Integer.BYTES - Integer.numberOfLeadingZeros(length | 1) / Byte.SIZE;
        if (length >= LONG_FORM) {
            out.write(LONG_FORM + lengthBytes);
        }
        for (int i = lengthBytes - 1; i >= 0; i--) {
            out.write(length >> (i * Byte.SIZE));
        }
        Arrays.stream(parts).forEach(out::writeBytes);
        return out.toByteArray();
    }
}
