package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Guide;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The manual's guides, command by command, on two hosts. Those for Slurm and Kubernetes run in the tests of those. */
@Slow
class GuidesIT {
    private static final String WEBHOOK = """
            from http.server import BaseHTTPRequestHandler, HTTPServer
            class Hook(BaseHTTPRequestHandler):
                def do_POST(self):
                    print(self.rfile.read(int(self.headers["Content-Length"])).decode(), flush=True)
                    self.send_response(204)
                    self.end_headers()
            server = HTTPServer(("", 8000), Hook)
            print("listening", flush=True)
            server.serve_forever()
            """;

    @RegisterExtension
    final Lab lab = new Lab();

    private Cluster cluster;

    @BeforeEach
    void makeHosts() {
        cluster = new Cluster(lab, "node-a", "node-b");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"getting-started/first-job", "guides/hangs", "guides/failures", "guides/sweeps", "guides/sidecar"
            })
    void aGuidesCommandsPrintWhatItShows(String page) throws IOException {
        play(page);
    }

    @Test
    void theOvernightGuidesJobRecoversAndPosts() throws IOException {
        Child webhook =
                lab.command("python3", "-c", WEBHOOK).on(cluster.host(0)).start();
        webhook.awaitLine("listening");

        play("guides/overnight");

        assertThat(webhook.awaitLine("\"event\":\"restart\"")).contains("hung in load_batch");
    }

    private void play(String page) throws IOException {
        // Of the releases with a torchrun, the oldest is the quickest to import.
        Torch torch = Torch.matrix().stream()
                .filter(one -> one.atLeast("2.1"))
                .findFirst()
                .orElse(null);
        Requires.that(torch != null, "PyTorch 2.1 or later");
        Path bin = Files.createDirectories(lab.directory().resolve("bin"));
        List<String> java = Shells.jar(lab).subList(0, Shells.jar(lab).size() - 1);
        Files.setPosixFilePermissions(
                Files.writeString(bin.resolve("muster"), "#!/bin/sh\nexec '" + String.join("' '", java) + "' \"$@\"\n"),
                PosixFilePermissions.fromString("rwx------"));
        new Guide("docs/" + page + ".md")
                .play(
                        lab,
                        prompt -> lab.command("bash")
                                .on(cluster.host(prompt.equals("node-b") ? 1 : 0))
                                .env("PATH", bin + ":" + torch.python().getParent() + ":" + System.getenv("PATH"))
                                .env("WEBHOOK", "http://node-a:8000/")
                                .env("no_proxy", "*")
                                .env("RES_OPTIONS", "attempts:0")
                                .env("OMP_NUM_THREADS", 1));
    }
}
