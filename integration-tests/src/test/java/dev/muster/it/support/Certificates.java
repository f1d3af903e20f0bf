package dev.muster.it.support;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A CA of a test's own, made with {@code openssl}. What it issues serves both servers and clients. */
public final class Certificates {
    private static final List<String> NEW_KEY =
            List.of("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes");
    private static final int VALID_DAYS = 2;

    private final Command openssl;
    private final Path folder;
    private int issued;

    public record Pair(Path certificate, Path key) {
        /** For a server or for {@code muster run}. */
        public List<String> flags() {
            return List.of("--tls-cert=" + certificate, "--tls-key=" + key);
        }
    }

    /** The name tells two CAs of one lab apart. */
    public Certificates(Lab lab, String name) {
        folder = Io.unchecked(() -> Files.createDirectory(lab.directory().resolve("ca-" + name)));
        openssl = lab.command(Requires.program("openssl")).in(folder);
        openssl.args("req", "-x509", NEW_KEY, "-subj", "/CN=" + name, "-days", VALID_DAYS)
                .args("-keyout", "ca.key", "-out", authority())
                .output();
    }

    /** For {@code --tls-ca} and {@code --tls-client-ca}. */
    public Path authority() {
        return folder.resolve("ca.crt");
    }

    /** For these host names and IP addresses. */
    public Pair issue(String... hosts) {
        return issue(VALID_DAYS, hosts);
    }

    /** Its last moment is the second in which it was made. */
    public Pair issueExpired(String... hosts) {
        return issue(0, hosts);
    }

    private synchronized Pair issue(int days, String... hosts) {
        String name = "issued-" + ++issued;
        Pair pair = new Pair(folder.resolve(name + ".crt"), folder.resolve(name + ".key"));
        String names = Stream.of(hosts)
                .map(host -> (host.matches("[0-9.]+|.*:.*") ? "IP:" : "DNS:") + host)
                .collect(Collectors.joining(","));
        Path extensions = Io.unchecked(() -> Files.writeString(
                folder.resolve(name + ".ext"),
                "subjectAltName=" + names + "\nextendedKeyUsage=serverAuth,clientAuth\n"));
        openssl.args("req", NEW_KEY, "-subj", "/CN=" + name, "-keyout", pair.key, "-out", name + ".csr")
                .output();
        openssl.args("x509", "-req", "-in", name + ".csr", "-CA", authority(), "-CAkey", "ca.key")
                .args("-set_serial", issued, "-days", days, "-extfile", extensions, "-out", pair.certificate)
                .output();
        return pair;
    }
}
