package dev.muster.internal.node.link;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.Incident;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.declared.RunResult.Outcome;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.causes.RootCause;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.json.JsonMapper;

class CommandReportTest {
    private static final JobId JOB = new JobId(null, "job");
    private static final Incident CRASH =
            new Incident(Exit.CRASHED, new Worker("127.0.0.1", 0, 42, 1, "node-b"), 1000, "ValueError: \"x\"");

    private final CommandReport report = new CommandReport("unused", new Owner("ml-team", "train.py"));

    @Test
    void theReportHasEachRunsLastResultAndEveryFinding() {
        report.record(JOB, new RunResult(1, 2, Outcome.UNFORMED, false, null));
        report.record(JOB, new RunResult(2, 4, Outcome.COMPLETED, true, null));
        report.record(JOB, new RunResult(1, 2, Outcome.FAILED, true, CRASH));
        report.recordFinding("{\"kind\":\"lost-worker\"}\n");
        report.recordFinding("{\"kind\":\"stale-worker\"}\n");

        String cause = """
                {"kind": "exception", "ranks": [1], "hosts": ["node-b"], "message": "Rank 1 (node-b, pid 42) raised ValueError: \\"x\\"."}""";
        assertThat(JsonMapper.shared().readTree(report.report(3)))
                .isEqualTo(JsonMapper.shared().readTree("""
                {"job": "job", "exitStatus": 3, "rootCause": %1$s, "stacks": [],
                 "owner": "ml-team", "jobName": "train.py", "attempts": [], "notRestarted": null,
                 "findings": [{"kind": "lost-worker"}, {"kind": "stale-worker"}],
                 "runs": [{"number": 1, "attempt": 0, "worldSize": 2, "outcome": "failed", "firstFailure":
                           {"rank": 1, "host": "node-b", "pid": 42, "atMillis": 1000, "error": "ValueError: \\"x\\""},
                           "rootCause": %1$s},
                          {"number": 2, "attempt": 0, "worldSize": 4, "outcome": "completed", "firstFailure": null, "rootCause": null}]}""".formatted(cause)));
        assertThat(report.summary(3))
                .isEqualTo("job job: 1 run of 4 ranks completed, 1 run of 2 ranks failed."
                        + " Cause: Rank 1 (node-b, pid 42) raised ValueError: \"x\".");
    }

    @Test
    void aCommandThatFailsAfterItsRunsIsNotJustCalledCompleted() {
        report.record(JOB, new RunResult(1, 2, Outcome.COMPLETED, true, null));

        assertThat(report.summary(0)).isEqualTo("job job: 1 run of 2 ranks completed.");
        assertThat(report.summary(3))
                .isEqualTo("job job: 1 run of 2 ranks completed. The command then exited with status 3.");
    }

    @Test
    void aCrashAfterTheLinkWasLostStillFailsTheRun() {
        report.record(JOB, new RunResult(1, 2, Outcome.COMPLETED, false, null));

        report.recordFailure(JOB, 1, CRASH, null);
        report.recordFailure(JOB, 1, new Incident(Exit.STOPPED, CRASH.worker(), 2000, ""), null);

        assertThat(report.run(JOB, 1)).isEqualTo(new RunResult(1, 2, Outcome.FAILED, true, CRASH));
    }

    @Test
    void aRunWhoseRanksSavedAndLeftAfterASignalWasStopped() {
        report.record(JOB, new RunResult(1, 2, Outcome.COMPLETED, true, null));
        report.record(JOB, new RunResult(2, 2, Outcome.COMPLETED, true, null));

        report.noteInterrupted(JOB, 2);
        report.stopInterruptedRuns();

        assertThat(report.summary(143)).isEqualTo("job job: 1 run of 2 ranks completed, 1 run of 2 ranks stopped.");
    }

    @Test
    void aRankThatOnlyLostItsPeersFailsTheRunAndIsNotBlamed() {
        report.record(JOB, new RunResult(1, 2, Outcome.COMPLETED, false, null));

        report.recordFailure(JOB, 1, CRASH, RootCause.ofLostStore(null, "it was reset"));

        assertThat(report.summary(1))
                .isEqualTo("job job: 1 run of 2 ranks failed. Cause: The job lost its store: it was reset.");
    }
}
