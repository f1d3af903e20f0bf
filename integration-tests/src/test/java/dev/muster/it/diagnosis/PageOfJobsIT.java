package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.openqa.selenium.By;

/** What people come to the status page for: their job, why it ended, and a command to run. */
@Slow
class PageOfJobsIT extends InBrowser {
    private static final ZoneId ZONE = ZoneId.of("Asia/Kolkata");

    @RegisterExtension
    final Lab lab = new Lab();

    @BeforeAll
    static void setZone() {
        browser.driver.executeCdpCommand("Emulation.setTimezoneOverride", Map.of("timezoneId", ZONE.getId()));
    }

    @AfterEach
    void assertNoErrors() {
        assertThat(browser.errors()).isEmpty();
    }

    @Test
    void eachJobHasALinkAndTheSearchCoversFindingsAndIsInTheUrl() throws IOException {
        MusterProcess muster =
                lab.muster(STALL_AFTER, "--lease-ports", Ports.range(4)).start();
        Job healthy = leased(muster, "vision", 2).form();
        leased(muster, "speech", 3).start(0, 2);
        browser.open(muster.adminUri("/"));
        browser.awaitText("main", "Rank 1 has not joined", "speech", "vision", "default");
        browser.screenshot("jobs");

        browser.type("#search", "NOT joined");
        assertThat(browser.driver.getCurrentUrl()).endsWith("/?q=NOT+joined");
        assertThat(browser.text(".job h2")).isEqualTo("speech");
        browser.driver.navigate().refresh();
        browser.awaitText("#findings", "1 finding", "Rank 1 has not joined");
        assertThat(browser.text(".job h2")).isEqualTo("speech");
        assertThat(browser.find("#search").getDomProperty("value")).isEqualTo("NOT joined");

        long pid = healthy.pids(1).get(0);
        browser.type("#search", Long.toString(pid));
        assertThat(browser.text("#findings")).isEqualTo("0 of 1 finding");
        assertThat(browser.text(".job h2")).isEqualTo("vision");
        assertThat(browser.text(".workers tbody tr")).isEqualTo("127.0.0.1 " + pid + " 1 active");

        browser.click(".job h2 a");
        browser.awaitText("main", "No findings.", "vision", "2 workers on 1 host.");
        assertThat(browser.driver.getCurrentUrl()).endsWith("/?job=vision");
        assertThat(browser.driver.getTitle()).isEqualTo("vision · Muster");
        assertThat(browser.text("main")).doesNotContain("speech", "default");
    }

    @Test
    void theHistoryNamesWhoLeftAndWhenAndOutlivesTheLease() throws IOException {
        MusterProcess muster = lab.muster("--lease-ports", Ports.range(4)).start();
        Job job = leased(muster, "night", 4).form();
        long pid = job.pids(2).get(0);
        long before = System.currentTimeMillis();
        job.kill(2);
        eventually()
                .until(() -> muster.getJson("/api/v1/stores/night")
                        .at("/runs/0/ending")
                        .isObject());
        long left = muster.getJson("/api/v1/stores/night")
                .at("/runs/0/ending/atMillis")
                .asLong();
        assertThat(left).isBetween(before - 1000, System.currentTimeMillis() + 1000);
        job.killAll();
        assertThat(muster.request("DELETE", "/api/v1/stores/night", "").status())
                .isEqualTo(200);
        Job loop = Job.beside(muster, lab, Torch.newest(), 2).form();
        loop.runOnAll("for _ in range(59): dist.barrier(); dist.destroy_process_group(); " + Job.INIT);
        loop.killAll();

        browser.open(muster.adminUri("/?job=night"));
        String clock = DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss")
                .format(Instant.ofEpochMilli(left).atZone(ZONE));
        browser.awaitText(
                "main",
                "night ended",
                "unknown night, run 1 4 workers",
                "Rank 2 (127.0.0.1, pid " + pid + ") left first, at " + clock + ".",
                "Whether it crashed or finished is unknown");
        browser.screenshot("history-of-a-job");

        browser.driver.findElement(By.linkText("History")).click();
        browser.awaitText("#history", "default, run 60 ", "default, run 11 ", "Older runs");
        browser.driver.findElement(By.linkText("Older runs")).click();
        browser.awaitText("#history", "default, run 1 ", "night, run 1", "Newest runs");
        assertThat(browser.count("#history li")).isEqualTo(11);

        browser.type("#search", "night");
        eventually().until(() -> browser.text("#history li b").equals("night, run 1"));
        browser.find("#history select").sendKeys("completed");
        browser.awaitText("#history", "No ended run matches.");
        assertThat(browser.driver.getCurrentUrl()).endsWith("/?view=history&q=night&outcome=completed");
    }

    @Test
    void commandsWorkAsCopiedOnAnotherAdminPortAndAfterTheFirstRun() {
        MusterProcess muster = lab.muster().start();
        Job old = Job.beside(muster, lab, Torch.newest(), 2).form().kill(0);
        browser.open(muster.adminUri("/"));
        browser.awaitText("#jobs", "Run 1");

        browser.click(".set-up summary");
        String exports = browser.copy(".set-up .command");
        String rank = Torch.newest().python() + " " + Project.PYTHON.resolve("diagnosis/idle_job.py");
        List<Child> ranks = shell(exports + "; exec " + rank)
                .env("GLOO_SOCKET_IFNAME", "lo")
                .startRanks(2);
        ranks.forEach(one -> one.awaitLine("formed"));

        browser.awaitText("#findings", "stale-worker");
        String reap = browser.copy("#findings .command");
        assertThat(reap).isEqualTo("muster reap --yes --server 127.0.0.1:" + muster.adminPort());
        shell(reap).output();
        assertThat(old.rank(1).process().awaitExit()).isEqualTo(128 + 15);
        assertThat(ranks).allMatch(Child::isAlive);

        browser.click("#history summary");
        browser.awaitText("#history", "stale-worker", "still alive from run 1");
        assertThat(browser.text("#history")).doesNotContain("muster reap");
    }

    /** Ranks start from the last, so that their pids fall as they rise. */
    @Test
    void ranksPairWithTheirPidsAndTheLegendAddsUp() throws IOException {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Job job = Job.beside(muster, lab, Torch.newest(), 4).start(3, 2, 1, 0).form();
        job.rank(0).begin(Job.STORE + ".get('from rank 1')");
        job.kill(1);

        browser.open(muster.adminUri("/?job=default"));
        browser.awaitText("#findings", "lost-worker", "stalled-wait");
        assertThat(browser.text(".legend li").lines())
                .containsExactlyInAnyOrder("2 draining ranks 2-3", "1 waiting rank 0", "1 lost rank 1");
        browser.screenshot("lost");

        Job.beside(muster, lab, Torch.newest(), 2).form();
        browser.awaitText("#findings", "stale-worker");
        browser.driver
                .findElement(By.xpath("//article[.//*[.='stale-worker']]//summary"))
                .click();
        assertThat(browser.text("#findings details[open] tbody tr").lines())
                .containsExactlyElementsOf(IntStream.of(0, 2, 3)
                        .mapToObj(rank -> rank + " 127.0.0.1 " + job.pids(rank).get(0))
                        .toList());
    }

    private Job leased(MusterProcess muster, String name, int worldSize) {
        InetSocketAddress store = muster.lease(name);
        return new Job(
                lab.consoleCommand(Torch.newest()).env(muster.agentEnv()).env("MASTER_PORT", store.getPort()),
                worldSize);
    }

    private Command shell(String pasted) {
        return lab.command("bash", "-c", "muster() { \"$0\" -jar \"$JAR\" \"$@\"; }; " + pasted, Project.JAVA)
                .env("JAR", Project.JAR);
    }
}
