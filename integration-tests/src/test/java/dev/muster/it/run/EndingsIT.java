package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** A clean end is told from a crash, and the rank that crashed is told from the peer that it took down. */
class EndingsIT {
    /** How rank 1 is started and how it ends, as {@code endings.py} names them. A clean end has no error. */
    private record Case(String name, String error) {}

    private static final String RAISED = "ValueError: the loss is NaN";
    private static final String KILLED = "killed";
    private static final List<Case> CASES = List.of(
            new Case("script:returns", null),
            new Case("script:exits_with_0", null),
            new Case("script:catches_its_own_exit", null),
            new Case("script:raises", RAISED),
            new Case("script:raises_and_destroys", RAISED),
            new Case("script:becomes_another_program", null),
            new Case("script:destroys_and_exits_with_3", "exited with 3"),
            new Case("script:exits_with_3", "exited with 3"),
            new Case("script:is_killed", KILLED),
            new Case("fork:returns", null),
            new Case("fork:exits_with_3", "exited with 3"),
            new Case("fork:is_killed", KILLED),
            new Case("spawn:raises", RAISED));

    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @TorchTest(since = "1.8", usually = "2.14")
    void theReportSaysHowEachRunEnded(Torch torch) {
        String host = lab.command("uname", "-n").output().strip();
        long began = System.currentTimeMillis();
        Agent agent =
                Agent.start(lab, endings(torch, CASES.stream().map(Case::name).toList()));

        Report report = agent.report();

        assertThat(report.runs()).hasSameSizeAs(CASES).allMatch(run -> run.worldSize() == 2);
        assertAll(IntStream.range(0, CASES.size()).mapToObj(index -> () -> {
            Case expected = CASES.get(index);
            Report.Run run = report.runs().get(index);
            String seen = expected.name + " gave " + run;
            if (expected.error == null) {
                report.between(run.number(), run.number()).assertHealthy(2);
                return;
            }
            assertThat(run.outcome()).as(seen).isEqualTo("failed");
            Report.Failure failure = run.firstFailure();
            assertThat(failure.rank()).as(seen).isOne();
            assertThat(failure.error()).as(seen).contains(expected.error);
            assertThat(failure.host()).isEqualTo(host);
            assertThat(failure.pid()).isEqualTo(Shells.pid(agent.process(), expected.name));
            assertThat(failure.atMillis()).isBetween(began, System.currentTimeMillis());
        }));
        assertThat(report.kinds()).containsOnly("lost-worker");
        assertThat(agent.lines()).anyMatch(line -> line.contains(RAISED));
    }

    /** mp.spawn swallows the interrupt, and torchrun sends it twice. */
    @Execution(CONCURRENT)
    @TorchTest(only = {"1.9", "2.14"})
    void anInterruptedRankIsStoppedAndTheHookAddsNoTraceback(Torch torch) {
        List<String> cases =
                List.of("fork:is_interrupted", "spawn:is_interrupted", "script:is_interrupted_again_while_it_says_so");
        Agent agent = Agent.start(lab, endings(torch, cases));

        assertThat(agent.report().outcomes()).containsExactly("stopped 2", "stopped 2", "stopped 2");
        assertThat(agent.process().output()).doesNotContain("Error in sys.excepthook");
    }

    /** Old releases ignore the timeout of a single collective. */
    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aRankThatGivesUpOnAStuckPeerIsNotBlamed(Torch torch) {
        Agent agent = Agent.start(lab, endings(torch, "script:hangs"));

        assertThat(agent.report().outcomes()).containsExactly("failed 2");
        assertThat(agent.process().output()).contains("may be healthy");
        // It gave up before a sample could show where its peer was.
        agent.report().assertCause("unknown", List.of(), "Rank 0", "only gave up waiting");
    }

    private Command endings(Torch torch, Object cases) {
        return lab.python(torch, "run/endings.py", cases).env("MASTER_PORT", Ports.free());
    }
}
