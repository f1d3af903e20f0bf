package dev.muster.it.diagnosis;

import static dev.muster.it.diagnosis.Findings.STALL_AFTER;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** {@code muster status}, and what no output may hold: a value, or a key's control characters. */
class StatusCommandIT {
    @RegisterExtension
    final Lab lab = new Lab();

    /** Up to 2.5 at least, gloo ranks above a missing one wait for a peer, not on the store. */
    @TorchTest(since = "2.8")
    void showsFindingsFirstThenRunsWithFoldedRanks(Torch torch) {
        MusterProcess muster = lab.muster(STALL_AFTER).start();
        Job job = Job.beside(muster, lab, torch, 5).start(0, 1, 2, 4);
        new Findings(muster)
                .awaitOnly(
                        "missing-rank",
                        finding -> assertThat(finding.message()).startsWith("Rank 3 has not joined. 4 workers"));

        Command.Result stuck = muster.cli("status");

        assertThat(stuck.status()).isEqualTo(1);
        assertThat(stuck.stdout())
                .containsSubsequence(
                        ": 1 finding\n", "missing-rank: Rank 3 has not joined.\n", "in job default, run 1.\n")
                .containsSubsequence("Next: ", "Job default: stuck", "On port " + muster.port(), "Run 1 forming")
                .contains("waiting: ranks 0-2,4\n")
                .containsPattern("rank 4 +127.0.0.1:\\d+ +pid " + job.pids(4).get(0) + " +waiting ");

        Command.Result json = muster.cli("status", "default", "--json", "--limit", 2);

        assertThat(json.status()).isEqualTo(1);
        JsonNode status = JsonMapper.shared().readTree(json.stdout());
        assertThat(status.at("/findings/0/ranks")).hasToString("[3]");
        assertThat(status.at("/stores/0/runs/0/members")).hasSize(2);
        assertThat(status.at("/stores/0/runs/0/membersCut").asBoolean()).isTrue();

        job.form();
        Command.Result healthy = muster.cli("status");

        assertThat(healthy.status()).isZero();
        assertThat(healthy.stdout()).contains(": no findings\n", "active: ranks 0-4\n");
    }

    @Test
    void watchesThroughAChangeAndAnOutageAndNoFailureReadsAsFindings() {
        MusterProcess muster = lab.muster().start();
        Child watch = lab.musterCommand("status", "--server", "127.0.0.1:" + muster.adminPort())
                .args("--watch", "--json", "--interval", "100ms")
                .start();
        watch.awaitLine("\"connections\":0");
        lab.console(Torch.newest()).run("store = connect(" + muster.port() + ")");
        watch.awaitLine("\"connections\":1");
        Command.Result misspelt = muster.cli("status", "defualt");
        assertThat(misspelt.status()).isEqualTo(2);
        assertThat(misspelt.stderr()).isEqualTo("muster status: There is no job named \"defualt\".\n");

        muster.process().kill();

        watch.awaitLines("{\"error\":\"unreachable\"", 2);
        Command.Result down = muster.cli("status");
        assertThat(down.status()).isEqualTo(3);
        assertThat(down.stderr()).contains("Cannot reach Muster's admin port at 127.0.0.1:" + muster.adminPort());
    }

    @TorchTest(
            only = "2.14",
            with = {"text", "json"})
    void noOutputHoldsAValueAndAKeyStaysText(Torch torch, String logFormat) {
        MusterProcess muster = lab.muster(STALL_AFTER, "--log-format", logFormat, "--log-level", "debug")
                .start();
        String hostile = "'\\x1b[2J\\nFORGED \\u202e\\x9b\"'";
        Console client = lab.console(torch);
        client.run("store = connect(" + muster.port()
                + "); store.set('text', 'SECRET-1'); store.append('text', 'SECRET-2');"
                + " store.queue_push('queue', 'SECRET-3'); store.compare_set('other', '', 'SECRET-4')");
        Console refused = lab.console(torch);
        refused.fail("connect(" + muster.port() + ").add('text', 1)");
        // The text serves as a key, as a group's prefix and as a launcher's id.
        client.run("store.set(" + hostile + " + '//0//cpu//0/0', 'SECRET-5')");
        lab.console(torch)
                .run("store = connect(" + muster.port() + "); store.set('torch.rendezvous.' + " + hostile
                        + ", 'SECRET-6')");
        client.begin("store.get(" + hostile + ")");
        new Findings(muster).await(List.of("stalled-wait", "refused-client"), finding -> {});

        String status = muster.cli("status").output();
        String api = muster.get("/api/v1/stores");

        String escaped = "\\x1b[2J\\x0aFORGED \\u202e\\x9b\"";
        assertThat(status).contains("under \"" + escaped, "rendezvous \"" + escaped, "for /" + escaped);
        assertThat(muster.process().awaitLine("stalled-wait")).contains("x1b[2J");
        assertThat(muster.get("/metrics")).doesNotContain("FORGED", "127.0.0.1", "SECRET");
        for (String output : List.of(status, api, muster.log())) {
            assertThat(output).doesNotContain("SECRET", "\033", "\nFORGED", "\u202e", "\u009b", "\\u001");
        }
    }
}
