package dev.muster.internal.net.tls;

import dev.muster.internal.net.access.FlagFile;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import org.bouncycastle.util.encoders.DecoderException;
import org.bouncycastle.util.io.pem.PemObject;
import org.bouncycastle.util.io.pem.PemReader;

/** Reads the blocks of a PEM file, whatever stands around them and whichever editor saved it. */
public final class Pem {
    /** A system's whole bundle of CAs takes a quarter of this. */
    private static final int MOST_FILE_BYTES = 1 << 20;

    private Pem() {}

    /** At least one, in the file's order. */
    public static List<X509Certificate> certificates(FlagFile file) throws IOException {
        List<X509Certificate> certificates = new ArrayList<>();
        for (PemObject block : blocks(file)) {
            if (block.getType().endsWith("CERTIFICATE")) {
                try {
                    certificates.add((X509Certificate) CertificateFactory.getInstance("X.509")
                            .generateCertificate(new ByteArrayInputStream(block.getContent())));
                } catch (CertificateException e) {
                    throw file.unusable("has a damaged " + block.getType() + " block");
                }
            }
        }
        if (certificates.isEmpty()) {
            throw file.unusable("holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----");
        }
        return List.copyOf(certificates);
    }

    static List<PemObject> blocks(FlagFile file) throws IOException {
        // Without its zeros, the UTF-16 that Windows PowerShell writes is ASCII. A pasted block may be indented, or on
        // one line.
        String text = new String(file.read(MOST_FILE_BYTES), StandardCharsets.ISO_8859_1)
                .replaceAll("[^ -~\r\n]", "")
                .replaceAll("-----(BEGIN|END) [A-Z0-9 ]{1,40}-----", "\n$0\n");
        List<PemObject> blocks = new ArrayList<>();
        try (PemReader reader = new PemReader(new StringReader(text))) {
            for (PemObject block = reader.readPemObject(); block != null; block = reader.readPemObject()) {
                blocks.add(block);
            }
        } catch (IOException | DecoderException e) {
            // The library's message could quote a key.
            throw file.unusable("has a block that is damaged, or cut short of its END line");
        }
        return blocks;
    }
}
