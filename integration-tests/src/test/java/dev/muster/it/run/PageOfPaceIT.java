package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.diagnosis.InBrowser;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What the status page says of jobs under {@code muster run}: their pace, their failures, and what it does not know. */
@Slow
class PageOfPaceIT extends InBrowser {
    private static final String STEPS = "while True: dist.all_reduce(torch.ones(1)); time.sleep(%s)";

    /** Makes 200 jobs of 4,096 ranks, each with an hour behind it, out of the server's answers for one. */
    private static final String CROWD = """
            const real = fetch;
            const states = ['stuck', 'slow', 'unknown', 'paused'];
            window.fetch = async (path, options) => {
              const answer = await (await real(path, options)).json();
              const many = (make) => Array.from({length: 200}, (_, i) => make(i, `job-${i}`));
              if (path.startsWith('api/v1/stores?')) {
                const one = answer.stores.find(store => store.name === 'fast');
                const conditions = {slow: {unranked: 0, rankRanges: '2049'}, active: {unranked: 0, rankRanges: '0-2048,2050-4095'}};
                const runs = one.runs.map(run => ({...run, worldSize: 4096, memberCount: 4096, conditions}));
                answer.stores = many((i, name) => ({...one, name, runs, health: states[199 - i] ?? 'moving', summary: `Why ${name} is so.`}));
              } else if (path.startsWith('api/v1/pace')) {
                const fromMillis = answer.atMillis - 3600000;
                const collectivesPerSecond = Array.from({length: 240}, (_, i) => i > 100 && i < 130 ? (i < 125 ? 0 : null) : 38 + i % 5);
                const stalls = [{fromMillis: fromMillis + 101 * 15000, untilMillis: fromMillis + 125 * 15000}];
                answer.jobs = many((i, name) => ({name, fromMillis, collectivesPerSecond, stalls, restartsAtMillis: [fromMillis + 128 * 15000]}));
              }
              return Response.json(answer);
            };""";

    @RegisterExtension
    final Lab lab = new Lab();

    private MusterProcess muster;

    @Test
    void eachJobHasItsPaceAndOnlyOneThatMovesIsGreen() throws IOException {
        muster = lab.muster("--port=off", "--stall-after=10m").start();
        browser.open(muster.adminUri("/"));
        browser.awaitText(
                "#jobs", "No job is here. To start one", "muster run --server 127.0.0.1:" + muster.adminPort());

        List<Node> nodes = List.of(node("fast"), node("steady"), node("asleep"));
        browser.awaitText("#jobs", "asleep starting", "No rank has reached its init", "fast starting");
        browser.open(muster.adminUri("/?job=fast"));
        browser.awaitText("#jobs", "fast starting", "owner vision");

        form(nodes.get(0)).begin(STEPS.formatted(0.025));
        form(nodes.get(1)).begin(STEPS.formatted(2));
        form(nodes.get(2)).begin("time.sleep(3600)");
        browser.awaitText("main", "The job is moving.");
        assertThat(browser.green()).isPositive();
        browser.open(muster.adminUri("/"));
        eventually().untilAsserted(() -> {
            assertThat(rateOf("fast")).isBetween(4.0, 40.0);
            assertThat(rateOf("steady")).isBetween(0.2, 1.0);
            assertThat(browser.text("[aria-label='Job asleep']"))
                    .contains("asleep paused", "0.00 collectives/s last moved");
            assertThat(browser.text("#findings")).isEqualTo("No findings. 3 jobs: 1 paused, 2 moving.");
            assertThat(browser.count(".plot .rate")).isEqualTo(3);
        });
        assertThat(browser.count(".clear")).isZero();
        browser.screenshot("pace");

        lookAtACrowd();

        browser.open(muster.adminUri("/?job=fast"));
        browser.awaitText("main", "The job is moving.");
        muster.process().signal("STOP");
        browser.awaitText("body", "Its answer is overdue.", "Not known.", "fast not known", "Pace not known");
        assertThat(browser.green()).isZero();
        browser.screenshot("overdue");
    }

    @Test
    void aFailureComesFirstWithItsStacksAndIsHistoryOnceTheJobRunsAgain() throws IOException {
        muster = lab.muster("--port=off", "--stall-after=1s").start();
        Node node = node("night");
        Ranks first = form(node);
        first.run("exec(compile('def load_shard(): time.sleep(3600)', 'data.py', 'exec'))");
        first.rank(1).begin("load_shard()");
        first.rank(0).begin("dist.barrier()");
        browser.open(muster.adminUri("/?job=night"));
        browser.awaitText("main", "stuck-collective", "night stuck", "1 stall");
        browser.click(".take-stacks");
        browser.awaitText(".run", "Run 1", "Stacks", "load_shard data.py:1");

        first.end(1);
        browser.awaitText("main", "night failed", "Cause: Rank 1", "lost-worker");
        first.end(0);
        browser.awaitText(
                "main", "Cause: Rank 1", "Where the ranks were", "load_shard data.py:1", "lost-worker", "History");
        assertThat(browser.green()).isZero();
        browser.screenshot("cause");
        assertLinksFitAFinger();
        browser.screenshot("cause-narrow", 390, "dark");

        Ranks second = form(node);
        browser.awaitText("#jobs", "1 stall", "1 restart", "Run 2");
        assertThat(browser.text("#jobs")).doesNotContain("load_shard");
        browser.awaitText("#history li", "night, run 1", "Stacks", "load_shard data.py:1");
        second.run("me.destroy()");
        second.finish();
        browser.awaitText(
                "main",
                "No findings.",
                "The last one's outcome: completed.",
                "completed night, run 2",
                "failed night, run 1");

        String shown = browser.text("#history li time").lines().findFirst().orElseThrow();
        browser.type("#search", "1999-01-01");
        browser.awaitText("#history", "No ended run matches.");
        browser.type("#search", shown);
        browser.awaitText("#history", "night, run 2");
        browser.open(muster.adminUri("/?view=hosts"));
        browser.awaitText("#hosts", "at fault in 1 of 2 runs", "Rank 1");
        browser.screenshot("hosts");
        assertThat(browser.errors()).isEmpty();
    }

    /** No test machine holds 200 such jobs, so the browser is given copies of a real one. */
    private void lookAtACrowd() throws IOException {
        Map<String, Object> script =
                browser.driver.executeCdpCommand("Page.addScriptToEvaluateOnNewDocument", Map.of("source", CROWD));
        try {
            browser.open(muster.adminUri("/"));
            browser.awaitText(
                    "#overview",
                    "200 jobs",
                    "1 stuck, 1 not known, 1 slow, 1 paused, 196 moving",
                    "stuck job-199",
                    "Why job-199 is so.",
                    "moving job-0");
            eventually().until(() -> browser.count("#overview .plot rect.stall") == 25);
            browser.screenshot("many");
            browser.screenshot("many-narrow", 390, "dark");
            assertLinksFitAFinger();
            browser.click("#overview > button");
            assertThat(browser.count("#overview li")).isEqualTo(200);

            browser.open(muster.adminUri("/?job=job-198"));
            browser.awaitText("#jobs", "job-198 slow", "The last 60 minutes", "4,095 active", "1 slow rank 2049");
            browser.screenshot("large", 1200, "dark");
            browser.screenshot("large-narrow", 390, "light");
            assertThat(browser.errors()).isEmpty();
        } finally {
            browser.driver.executeCdpCommand("Page.removeScriptToEvaluateOnNewDocument", script);
        }
    }

    private static void assertLinksFitAFinger() {
        browser.resize(390, 800);
        assertThat((List<?>) browser.driver.executeScript("""
                        return [...document.querySelectorAll('a, button, summary, select, input')]
                            .filter(one => one.checkVisibility() && one.getBoundingClientRect().height < 44).map(one => one.outerHTML)"""))
                .as("what is under 44 px high on a phone")
                .isEmpty();
        browser.restore();
    }

    private static double rateOf(String job) {
        String shown = browser.text("[aria-label='Job " + job + "'] .pace b");
        return shown.isEmpty() ? -1 : Double.parseDouble(shown);
    }

    private Node node(String job) {
        return new Node(lab, Torch.newest(), Host.LOCAL, Agent.server(muster), "--job=" + job, "--owner=vision");
    }

    /** On a new port each time. */
    private Ranks form(Node node) {
        return node.ranks(lab, Ports.free(), 2).form("gloo", "token");
    }
}
