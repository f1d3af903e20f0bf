package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.UnixOperatingSystemMXBean;
import com.sun.net.httpserver.HttpServer;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.it.support.Wait;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The status page in a real browser. */
class StatusPageIT extends InBrowser {
    private static final int CROWD = 16_000;
    private static final int CELL_PITCH = 34;

    @RegisterExtension
    final Lab lab = new Lab();

    private final List<StoreClient> crowd = new ArrayList<>();

    @AfterEach
    void closeCrowd() throws IOException {
        for (StoreClient client : crowd) {
            client.close();
        }
    }

    /** Up to 2.5 at least, gloo ranks above a missing one wait for a peer, not on the store. */
    @TorchTest(since = "2.8")
    void followsAJobThroughACrashAndAStuckRestartWithoutAReload(Torch torch) throws IOException {
        MusterProcess muster = lab.muster("--stall-after=1s").start();
        browser.open(muster.adminUri("/"));
        browser.awaitText("main", "No findings.", "No run since the server started", "MASTER_PORT=" + muster.port());
        browser.screenshot("empty");

        Job old = Job.beside(muster, lab, torch, 8).form();
        browser.awaitText("main", "No findings.", "Run 1", "running", "8 active ranks 0-7");
        old.kill(5).kill(0, 1, 2, 3, 4);
        Job restarted = Job.beside(muster, lab, torch, 8).start(0, 1, 2, 3, 4, 6, 7);

        browser.awaitText("#findings", "2 findings", "Rank 5 has not joined. 7 workers", "stale-worker", "ranks 6-7");
        browser.awaitText(
                "#jobs",
                "Run 2",
                "7 waiting ranks 0-4,6-7",
                "1 missing rank 5",
                "Run 1",
                "2 stale ranks 6-7",
                "Rank 5 (127.0.0.1, pid ",
                "left first");
        assertThat(browser.driver.getTitle()).isEqualTo("(2) Muster");
        assertThat(stateColourAt(0, 4)).isEqualTo(colourOf("waiting"));
        assertThat(stateColourAt(0, 5)).isNotEqualTo(colourOf("waiting"));
        assertThat(stateColourAt(1, 7)).isEqualTo(colourOf("stale"));
        browser.screenshot("stuck");
        browser.screenshot("stuck-dark", 1200, "dark");
        browser.screenshot("stuck-narrow", 400, "light");

        browser.pointAt("canvas", 2).click().perform();
        String rank2 = "127.0.0.1 " + restarted.pids(2).get(0) + " 2 ";
        browser.awaitText(".workers", "1 worker on 1 host found.", rank2 + "waiting");

        old.killAll();
        restarted.form();
        browser.awaitText("main", "No findings.", "Run 2", "8 active ranks 0-7");
        browser.awaitText(".workers", rank2 + "active");
        assertThat(browser.errors()).isEmpty();
    }

    @Test
    void keysStayTextAndValuesAreNeverShown() {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        String markup = "<img src=x onerror=alert(1)>`<b id=forged>`";
        Console client = lab.console(Torch.newest());
        client.run("store = connect(%d); store.set('%s//0//cpu//0/0', 'SECRET')".formatted(muster.port(), markup));
        client.begin("store.get('" + markup + "')");

        browser.open(muster.adminUri("/"));

        browser.awaitText("#findings", "stalled-wait", markup);
        browser.awaitText("#jobs", "Run 1", markup, "waiting", markup);
        assertThat(browser.count("main img, #forged")).isZero();
        assertThat(browser.driver.getPageSource()).doesNotContain("SECRET");

        client.process().kill();
        browser.click("#history summary");
        browser.awaitText("#history", markup, "stalled-wait", markup);
        assertThat(browser.count("main img, #forged")).isZero();

        String escaped = URLEncoder.encode("\">" + markup, StandardCharsets.UTF_8);
        browser.driver.get(muster.adminUri("/?job=" + escaped + "&q=" + escaped).toString());
        browser.awaitText("main", "No job named “\">" + markup + "”", "No ended run matches.");
        assertThat(browser.find("#search").getDomProperty("value")).isEqualTo("\">" + markup);
        assertThat(browser.count("img[onerror], #forged")).isZero();
        assertThat(browser.errors()).isEmpty();
    }

    /** So many PyTorch processes fit on no test machine, so Java clients send gloo's requests. */
    @Test
    void staysSmallAndFindsOneRankAmongSixteenThousand() throws IOException {
        long descriptors =
                ((UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getMaxFileDescriptorCount();
        Requires.that(descriptors > CROWD + 2000, "a limit on open files above " + (CROWD + 2000));
        MusterProcess muster = lab.muster(STALL_AFTER)
                .jvm("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
                .fullSpeed()
                .start();
        for (int rank = 0; rank < CROWD; rank++) {
            if (rank / 8 != 1000 && rank != 12_345) {
                joinAndWait(muster, rank);
            }
        }

        browser.open(muster.adminUri("/"));

        browser.awaitText("#findings", "1 finding", "Ranks 8000-8007,12345 have not joined. 15991 workers");
        browser.awaitText(".run .legend", "15,991 waiting", "9 missing ranks 8000-8007,12345");
        browser.type(".run input", "15999");
        browser.awaitText(".workers", "127.0.0.1 115999 15999 waiting");
        browser.screenshot("crowd");
        assertThat(browser.count("*")).as("elements").isLessThan(500);
        assertThat((Long) browser.driver.executeScript(
                        "return Math.max(...performance.getEntriesByType('resource').map(e => e.decodedBodySize))"))
                .as("bytes of the largest answer")
                .isBetween(1000L, 64L * 1024);
        browser.screenshot("crowd-narrow", 400, "dark");
        assertThat(browser.errors()).isEmpty();

        browser.open(muster.adminUri("/?q=115998"));
        browser.awaitText(".workers", "1 worker on 1 host found.", "127.0.0.1 115998 15998 waiting");

        assertThat(muster.cli("status").stdout().lines())
                .contains("    waiting: ranks 0-7999,8008-12344,12346-15999")
                .hasSizeLessThan(40);
        assertThat(muster.getJson("/api/v1/stores/default?limit=" + CROWD).at("/runs/0/members"))
                .hasSize(CROWD - 9);
        lab.musterCommand("check", "--server", "127.0.0.1:" + muster.adminPort())
                .env(muster.agentEnv())
                .output();
    }

    @Test
    void anotherPageCanNeitherResetNorRead() throws IOException {
        MusterProcess muster = lab.muster().start();
        URI reset = muster.adminUri("/api/v1/stores/default/reset");
        HttpServer stranger = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        stranger.createContext("/", exchange -> {
            exchange.getResponseHeaders().add("Content-Type", "text/html");
            exchange.sendResponseHeaders(200, 0);
            exchange.close();
        });
        stranger.start();
        try (StoreClient client = muster.client()) {
            client.add("/kept", 1);

            browser.open("http://127.0.0.1:" + stranger.getAddress().getPort() + "/");
            assertThat(fetch(reset, "{method: 'POST', mode: 'no-cors'}")).isEqualTo("failed");
            assertThat(fetch(muster.adminUri("/api/v1/stores"), "{}")).isEqualTo("failed");
            assertThat(muster.metric("muster_refusals_total{reason=\"unauthorized\"}"))
                    .isEqualTo(2);

            // After a rebinding, the stranger's script counts as the server's own.
            browser.driver.executeCdpCommand("Page.setBypassCSP", Map.of("enabled", true));
            browser.open("http://" + Browser.REBOUND_NAME + ":" + muster.adminPort() + "/");
            assertThat(fetch("/api/v1/stores", "{}")).startsWith("403 ").contains("--admin-hosts");
            assertThat(fetch(reset.getPath(), "{method: 'POST'}")).startsWith("403 ");

            assertThat(client.check("/kept")).isTrue();
        } finally {
            browser.driver.executeCdpCommand("Page.setBypassCSP", Map.of("enabled", false));
            stranger.stop(0);
        }
    }

    private static String fetch(Object url, String options) {
        return (String) browser.driver.executeScript(
                "return fetch(arguments[0], " + options
                        + ").then(async answer => `${answer.status} ${await answer.text()}`, () => 'failed')",
                url.toString());
    }

    private void joinAndWait(MusterProcess muster, int rank) throws IOException {
        StoreClient client = StoreClient.open(muster.socketAddress(), Dialect.V2_2, Wait.PATIENCE);
        crowd.add(client);
        client.send(new Request.Validate());
        client.send(new Request.Ping(100_000 + rank));
        client.add("/init/", 1);
        client.set("/default_pg/0//cpu//0/" + rank, Blob.EMPTY);
        client.send(new Request.Wait(List.of("/default_pg/0//cpu//0/8000")));
    }

    /** The colour in the corner of a cell, clear of its number, as {@code #rrggbb}. */
    private static Object stateColourAt(int grid, int rank) {
        return browser.driver.executeScript(
                "const pen = document.querySelectorAll('canvas')[arguments[0]].getContext('2d');"
                        + "const pixel = [...pen.getImageData(arguments[1], 6, 1, 1).data].slice(0, 3);"
                        + "return '#' + pixel.map(part => part.toString(16).padStart(2, '0')).join('')",
                grid,
                rank * CELL_PITCH + 6);
    }

    private static Object colourOf(String state) {
        return browser.driver.executeScript(
                "return getComputedStyle(document.body).getPropertyValue(arguments[0])", "--" + state);
    }
}
