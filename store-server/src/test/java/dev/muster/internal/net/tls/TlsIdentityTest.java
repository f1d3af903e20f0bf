package dev.muster.internal.net.tls;

import static dev.muster.internal.testing.TlsFiles.named;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.X509Certificate;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TlsIdentityTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({
        "ec.crt, ec.key, EC",
        "ec.crt, ec-pkcs8.key, EC",
        "p521.crt, p521.key, EC",
        "rsa.crt, rsa.key, RSA",
        "rsa.crt, rsa-pkcs8.key, RSA",
        "ed25519.crt, ed25519.key, Ed"
    })
    void everyUsualFormOfKeyIsRead(String certificate, String key, String algorithm) throws IOException {
        TlsIdentity identity = TlsIdentity.read(named(certificate), named(key), named("ca.crt"));

        assertThat(identity.key().getAlgorithm()).startsWith(algorithm);
        assertThat(names(identity.authorities())).containsExactly("CN=ca");
        assertThat(identity).hasToString("CN=" + certificate.replace(".crt", ""));
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-8", "UTF-16LE"})
    void oneFileFromWindowsMayHoldEverything(String encoding) throws IOException {
        String text = "\uFEFF" + text("ec.key") + "Bag Attributes\n  friendlyName: é\n"
                + text("chain.crt").indent(2);
        Path all = Files.writeString(folder.resolve("all"), text.replace("\n", "\r\n"), Charset.forName(encoding));

        assertThat(names(TlsIdentity.read(all, all, null).chain())).containsExactly("CN=chain", "CN=middle");
    }

    @Test
    void aKeyMayHaveLostItsLineBreaks() throws IOException {
        Path key = Files.writeString(folder.resolve("key"), text("rsa.key").replace('\n', ' '));

        assertThat(TlsIdentity.read(named("rsa.crt"), key, null).key().getAlgorithm())
                .isEqualTo("RSA");
    }

    @Test
    void aChainMayStartAtItsRoot() throws IOException {
        Path chain = Files.writeString(folder.resolve("chain"), text("ca.crt") + text("ec.crt"));

        assertThat(names(TlsIdentity.read(chain, named("ec.key"), null).chain()))
                .containsExactly("CN=ec", "CN=ca");
    }

    @ParameterizedTest
    @CsvSource({
        "none.crt, ec.key, --tls-cert, does not exist",
        "ec.crt, none.key, --tls-key, does not exist",
        "ec.key, ec.key, --tls-cert, holds no certificate",
        "ec.crt, ec.crt, --tls-key, holds no private key",
        "ec.crt, encrypted.key, --tls-key, is encrypted",
        "ec.crt, encrypted-pkcs8.key, --tls-key, is encrypted",
        "ca.crt, ec.key, --tls-key, does not match",
        "ec.crt, p521.key, --tls-key, does not match",
        "ec.crt, rsa.key, --tls-key, does not match",
        "rsa.crt, ec-pkcs8.key, --tls-key, does not match"
    })
    void anUnusableFileIsNamedWithItsFault(String certificate, String key, String flag, String fault) {
        assertThatIOException()
                .isThrownBy(() -> TlsIdentity.read(named(certificate), named(key), null))
                .withMessageStartingWith(flag)
                .withMessageContaining(fault);
    }

    @Test
    void aDamagedOrMisplacedKeyIsNeverQuoted() throws IOException {
        String key = text("ec-pkcs8.key");
        Path cut = Files.writeString(folder.resolve("cut"), key.substring(0, 100));
        Path damaged = Files.writeString(folder.resolve("damaged"), key.replaceFirst("\n", "\n?"));

        assertKeyFails(cut, "--tls-key " + cut + " has a block that is damaged, or cut short of its END line");
        assertKeyFails(damaged, "--tls-key " + damaged + " has a block that is damaged, or cut short of its END line");
        assertKeyFails(Path.of(key), "--tls-key takes the name of a file, not its text");
    }

    private static void assertKeyFails(Path key, String message) {
        assertThatIOException()
                .isThrownBy(() -> TlsIdentity.read(named("ec.crt"), key, null))
                .withMessage(message);
    }

    private static String text(String name) throws IOException {
        return Files.readString(named(name));
    }

    private static List<String> names(List<X509Certificate> certificates) {
        return certificates.stream()
                .map(certificate -> certificate.getSubjectX500Principal().getName())
                .toList();
    }
}
