package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.interactions.Actions;

/** A status page that stays open while jobs and the server change. */
@Slow
class PageUpdatesIT extends InBrowser {
    /** What WCAG asks of text. */
    private static final double LEAST_CONTRAST = 4.5;

    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void typingASelectionAndAnOpenTableSurviveWhatComesAboveThem() {
        MusterProcess muster =
                lab.muster(STALL_AFTER, "--lease-ports", Ports.range(2)).start();
        int port = muster.lease("watched").getPort();
        Job watched = new Job(
                        lab.consoleCommand(Torch.newest())
                                .env(muster.agentEnv())
                                .env("MASTER_PORT", port),
                        2)
                .form();
        watched.rank(1).begin(Job.STORE + ".get('checkpoint')");
        browser.open(muster.adminUri("/"));
        browser.awaitText("#findings", "stalled-wait");
        browser.click("#findings summary");
        browser.type(".run input", "127.0");

        Job other = Job.beside(muster, lab, Torch.newest(), 3).start(0, 2);
        browser.awaitText("main", "2 findings", "missing-rank", "stalled-wait", "default", "Run 1", "watched");
        new Actions(browser.driver).sendKeys(".0.1").perform();

        assertThat(browser.find("[aria-label='Job watched'] input").getDomProperty("value"))
                .isEqualTo("127.0.0.1");
        assertThat(browser.text(".finding:has(details[open]) .kind")).isEqualTo("stalled-wait");

        // The message also holds an age, which changes.
        WebElement message = select(".finding:has(details[open]) .message", "checkpoint");
        String worded = message.getText();
        other.form();
        browser.awaitText("main", "1 finding", "watched", "2 workers", "default", "3 workers");
        eventually().until(() -> !message.getText().equals(worded));

        assertThat(selection()).isEqualTo("checkpoint");
        assertThat(browser.text(".finding:has(details[open]) .kind")).isEqualTo("stalled-wait");

        select("[aria-label='Job watched'] h3", "Run");
        other.rank(0).begin(Job.STORE + ".get('more')");
        eventually().until(() -> browser.text(".job h2").equals("default\nwatched"));

        assertThat(selection()).isEqualTo("Run");
        assertThat(browser.errors()).isEmpty();
    }

    @Test
    void aTooltipFollowsItsWorkerUnderAStillPointer() {
        MusterProcess muster = lab.muster().start();
        Job job = Job.beside(muster, lab, Torch.newest(), 3).form();
        browser.open(muster.adminUri("/"));
        browser.pointAt("canvas", 1).perform();
        browser.awaitText(
                "[role=tooltip]", "Rank 1: active 127.0.0.1, pid " + job.pids(1).get(0));

        job.kill(1);

        browser.awaitText(".legend", "2 draining");
        assertThat(browser.text("[role=tooltip]")).isEqualTo("Rank 1: absent");
    }

    @Test
    void anOutageShowsWhereverThePageIsScrolledAndARestartLeavesANotice() throws IOException {
        int adminPort = Ports.free();
        MusterProcess muster = lab.muster("--admin-port", adminPort).start();
        Job.beside(muster, lab, Torch.newest(), 4).form();
        browser.open(muster.adminUri("/?job=default"));
        browser.awaitText("main", "No findings. The job's state is “connected”.", "4 active");
        browser.resize(1200, 300);
        browser.driver.executeScript("scrollTo(0, document.body.scrollHeight)");

        muster.process().kill();

        browser.awaitText("body", "Unreachable", "Muster does not answer.", "how things stood at", "4 active");
        assertThat(((Number) browser.driver.executeScript("return scrollY")).intValue())
                .isGreaterThan(200);
        assertThat(
                        browser.driver.executeScript(
                                "const box = document.querySelector('#outage').getBoundingClientRect();"
                                        + "return document.elementFromPoint(600, box.top + box.height / 2)?.closest('#outage') != null"))
                .as("the notice is in view, and on top")
                .isEqualTo(true);
        for (String scheme : List.of("light", "dark")) {
            browser.prefer(scheme);
            assertThat(contrastOf(browser.find("#outage"))).isGreaterThan(LEAST_CONTRAST);
        }
        assertThat(browser.count(".clear")).isZero();
        browser.screenshot("unreachable");

        lab.muster("--admin-port", adminPort).start();

        String[] notice = {"Live", "Muster restarted at 20", "1 job (default) lost the store.", "No run since"};
        browser.awaitText("body", notice);
        assertThat(browser.text("body")).doesNotContain("does not answer");
        assertThat(browser.text("#uptime")).matches("up (\\d+m?s|\\dm\\d+s)");
        browser.screenshot("restarted");
        browser.driver.navigate().refresh();
        browser.awaitText("body", notice);

        browser.click("#restart button");
        assertThat(browser.count("#restart, .clear")).isZero();
    }

    /** Selects the first such text from the start of that element on. */
    private static WebElement select(String selector, String text) {
        WebElement element = browser.find(selector);
        browser.driver.executeScript(
                "document.activeElement.blur(); getSelection().collapse(arguments[0]); find(arguments[1])",
                element,
                text);
        assertThat(selection()).isEqualTo(text);
        return element;
    }

    private static Object selection() {
        return browser.driver.executeScript("return getSelection().toString()");
    }

    private static double contrastOf(WebElement element) {
        double text = luminance(element.getCssValue("color")) + 0.05;
        double ground = luminance(element.getCssValue("background-color")) + 0.05;
        return Math.max(text / ground, ground / text);
    }

    private static double luminance(String css) {
        assertThat(css).as("an opaque colour").matches("rgba\\(\\d+, \\d+, \\d+, 1\\)");
        double[] parts = Stream.of(css.split("\\D+"))
                .skip(1)
                .mapToDouble(part -> Integer.parseInt(part) / 255.0)
                .toArray();
        return 0.2126 * linear(parts[0]) + 0.7152 * linear(parts[1]) + 0.0722 * linear(parts[2]);
    }

    private static double linear(double part) {
        return part <= 0.04045 ? part / 12.92 : Math.pow((part + 0.055) / 1.055, 2.4);
    }
}
