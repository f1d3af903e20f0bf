package dev.muster.internal.cli;

import static dev.muster.internal.testing.TlsFiles.named;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine;

class TlsOptionsTest {
    private static final String CERTIFICATE = "--tls-cert=" + named("ec.crt");
    private static final String KEY = "--tls-key=" + named("ec.key");
    private static final String TOKEN = "--link-token-file=token";

    @ParameterizedTest
    @CsvSource({
        "--tls-cert=a, --tls-cert and --tls-key go together",
        "--tls-key=a, --tls-cert and --tls-key go together",
        "--tls-ca=a, --tls-ca needs --tls-cert",
        "--tls-client-ca=a, --tls-client-ca needs --tls-cert"
    })
    void aFlagAloneNamesWhatItNeeds(String flag, String message) {
        assertThatIllegalArgumentException()
                .isThrownBy(parse(flag).tls::readIdentity)
                .withMessageStartingWith(message);
    }

    @Test
    void portsBesideGuardedLinksAreCalledUnguarded() throws IOException {
        assertThat(warnings(CERTIFICATE, KEY, "--lease-ports=30000-30001")).isEmpty();
        assertThat(warnings(CERTIFICATE, KEY, TOKEN, "--port=off")).isEmpty();
        assertThat(warnings(CERTIFICATE, KEY, "--tls-client-ca=ca"))
                .singleElement()
                .asString()
                .contains("--port is unguarded");
        assertThat(warnings(CERTIFICATE, KEY, TOKEN, "--port=OFF", "--lease-ports=30000-30001"))
                .singleElement()
                .asString()
                .contains("--lease-ports are unguarded");
    }

    @Test
    void aTokenWithoutTlsAndAnExpiredCertificateAreWarnedOf() throws IOException {
        assertThat(warnings(TOKEN, "--port=off")).singleElement().asString().contains("in the clear");
        assertThat(warnings("--tls-cert=" + named("expired.crt"), KEY))
                .singleElement()
                .asString()
                .contains("expired at 2021");
    }

    @Test
    void aPeerPortThatANodeCouldUseIsWarnedOf() throws IOException {
        assertThat(warnings(TOKEN, "--port=off", "--peers=a,b,c"))
                .anyMatch(warning -> warning.contains("--peer-port is unguarded"));
        assertThat(warnings(
                        CERTIFICATE,
                        KEY,
                        "--port=off",
                        "--peers=a,b,c",
                        "--tls-ca=" + named("ca.crt"),
                        "--tls-client-ca=" + named("ca.crt")))
                .singleElement()
                .asString()
                .contains("share a CA");
    }

    private static List<String> warnings(String... flags) throws IOException {
        ServeCommand serve = parse(flags);
        return serve.tls.warnings(
                serve.tls.readIdentity(), serve.options.toSettings(1 << 30), !serve.cluster.peers.isEmpty());
    }

    private static ServeCommand parse(String... flags) {
        CommandLine command = Main.commandLine().setDefaultValueProvider(new Variables(Map.of()));
        command.parseArgs(flags);
        return command.getCommand();
    }
}
