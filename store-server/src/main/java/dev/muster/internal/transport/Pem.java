package dev.muster.internal.transport;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds the blocks of a PEM file, whatever stands around them and whichever editor saved it. */
public final class Pem {
    /** A system's whole bundle of CAs takes a quarter of this. */
    private static final int MOST_FILE_BYTES = 1 << 20;

    private static final Pattern BEGIN = Pattern.compile("-----BEGIN ([A-Z0-9 ]{1,40})-----");

    private Pem() {}

    /** Not a record, whose text would show a key. */
    static final class Block {
        final String label;
        final String body;

        private Block(String label, String body) {
            this.label = label;
            this.body = body;
        }

        byte[] decode(FlagFile file) throws IOException {
            try {
                return Base64.getDecoder().decode(body.replaceAll("[^!-~]", ""));
            } catch (IllegalArgumentException e) {
                throw file.unusable("has a damaged " + label + " block");
            }
        }
    }

    /** At least one, in the file's order. */
    public static List<X509Certificate> certificates(FlagFile file) throws IOException {
        List<X509Certificate> certificates = new ArrayList<>();
        for (Block block : blocks(file)) {
            if (block.label.endsWith("CERTIFICATE")) {
                try {
                    certificates.add((X509Certificate) CertificateFactory.getInstance("X.509")
                            .generateCertificate(new ByteArrayInputStream(block.decode(file))));
                } catch (CertificateException e) {
                    throw file.unusable("has a damaged " + block.label + " block");
                }
            }
        }
        if (certificates.isEmpty()) {
            throw file.unusable("holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----");
        }
        return List.copyOf(certificates);
    }

    static List<Block> blocks(FlagFile file) throws IOException {
        // Without its zeros, the UTF-16 that Windows PowerShell writes is ASCII.
        String text = new String(file.read(MOST_FILE_BYTES), StandardCharsets.ISO_8859_1).replace("\0", "");
        List<Block> blocks = new ArrayList<>();
        Matcher begin = BEGIN.matcher(text);
        int end = 0;
        while (begin.find(end)) {
            String label = begin.group(1);
            end = text.indexOf("-----END " + label + "-----", begin.end());
            if (end < 0) {
                throw file.unusable("is cut short: its " + label + " block has no END line");
            }
            blocks.add(new Block(label, text.substring(begin.end(), end)));
        }
        return blocks;
    }
}
