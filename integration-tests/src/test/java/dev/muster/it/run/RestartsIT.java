package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Real gloo jobs under {@code --restarts}. */
@Execution(CONCURRENT)
class RestartsIT {
    private static final String RESTARTS = "--restarts=3";

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(usually = "1.9")
    void noProcessOrKeyOfOneAttemptReachesTheNext(Torch torch) {
        Agent agent = Agent.start(lab, new Overnight(lab, torch).job("leaves_things_behind"), RESTARTS);

        Report report = agent.report();
        long detached = Long.parseLong(agent.process().find("detached (\\d+)"));
        assertThat(Shells.isRunning(detached)).isTrue();
        Child.signal("KILL", detached);
        assertThat(report.story()).containsExactly("0 exception", "1 well");
        report.assertRecovered("failed 2", "completed 2");
        assertThat(agent.process().lines())
                .contains("attempt 1 counts 1", "its child lives: False")
                .doesNotContain("attempt 1 counts 2", "its child lives: True");
    }

    @TorchTest(usually = "1.9")
    void aPeerThatIsBlockedOnADeadRankIsNotLeftToItsTimeout(Torch torch) {
        Report report = Agent.start(lab, new Overnight(lab, torch).job("blocks_its_peer"), RESTARTS)
                .report();

        assertThat(report.story()).containsExactly("0 signal", "1 well");
        assertThat(report.rootCause().ranks()).containsExactly(1);
    }

    /** Before 2.1 a group counts its collectives from a random number. */
    @TorchTest(
            since = "2.1",
            usually = "2.1",
            with = {"always_raises", "always_raises_later"})
    void theSameErrorEndsTheJobOnlyIfItMadeNoProgress(Torch torch, String scenario) {
        boolean progresses = scenario.endsWith("later");

        for (Agent agent : new Overnight(lab, torch).onTwoNodes(scenario, "--restarts=2")) {
            Report report = agent.report();
            assertThat(report.story())
                    .isEqualTo(
                            List.of("0 exception", "1 exception", "2 exception").subList(0, progresses ? 3 : 2));
            assertThat(report.notRestarted()).contains(progresses ? "its 2 restarts" : "the same way twice running");
            assertThat(report.exitStatus()).isEqualTo(1);
            report.assertCause("exception", List.of(1), "a planted fault");
        }
    }

    @TorchTest(
            usually = "1.9",
            with = {"INT", "TERM", "USR1", "TERM to the rank"})
    void aSignalIsNeverRestarted(Torch torch, String signal) {
        Command job = new Overnight(lab, torch).job("trains_until_told").rank(0, 1);
        Agent agent = Agent.start(lab, job, RESTARTS);
        long rank = Shells.pid(agent.process(), "rank0");

        Child.signal(
                signal.split(" ", -1)[0],
                signal.endsWith("rank") ? rank : agent.process().pid());

        assertThat(agent.report().attempts()).hasSize(1);
        assertThat(agent.report().exitStatus()).isNotZero();
    }

    @TorchTest(usually = "1.9")
    void aStopOnOneNodeIsNotRestartedOnTheOther(Torch torch) {
        List<Agent> agents = new Overnight(lab, torch).onTwoNodes("trains_until_told", RESTARTS);
        agents.get(1).process().awaitLine("rank1=");

        agents.get(1).process().signal("TERM");

        agents.forEach(agent -> assertThat(agent.report().attempts()).hasSize(1));
        assertThat(agents.get(0).report().rootCause()).isNull();
        assertThat(agents.get(0).report().notRestarted()).isEqualTo("A signal has stopped the command on node1.");
    }

    @TorchTest(
            usually = "1.9",
            with = {"false", "true"})
    void aNodeThatHasFinishedStartsAgainWithItsPeer(Torch torch, boolean hasServer) {
        Overnight jobs = new Overnight(lab, torch);
        List<Agent> agents = jobs.onTwoNodes("raises_in_its_last_save", RESTARTS, jobs.server(hasServer));
        agents.get(0).process().awaitLine("waiting for node1 to finish");

        jobs.go();

        for (Agent agent : agents) {
            assertThat(agent.report().story()).containsExactly("0 exception", "1 well");
            assertThat(agent.report().rootCause().message()).contains("the disk is full");
            assertThat(agent.report().exitStatus()).isZero();
        }
    }

    @TorchTest(usually = "1.9")
    void aWarningToOneNodeKeepsAnothersFailureFromBeingRestarted(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        List<Agent> agents = jobs.onTwoNodes("raises_in_its_last_save", RESTARTS);
        agents.get(0).process().awaitLine("waiting for node1 to finish");

        agents.get(0).process().signal("USR1");
        jobs.go();

        agents.forEach(agent -> assertThat(agent.report().attempts()).hasSize(1));
    }

    @TorchTest(usually = "1.9")
    void nodesThatFinishWithoutTheirServerDoNotWaitForIt(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        List<Agent> agents = jobs.onTwoNodes("trains_until_told", RESTARTS, jobs.server(true));
        List.of(0, 1).forEach(node -> agents.get(node).process().awaitLine("rank" + node + "="));

        jobs.cluster().muster().process().kill();
        jobs.go();

        agents.forEach(agent -> assertThat(agent.report().exitStatus()).isZero());
    }

    @TorchTest(usually = "1.9")
    void aNodeThatRestartedBeforeItMetItsPeerFallsInStep(Torch torch) {
        List<Agent> agents = new Overnight(lab, torch).onTwoNodes("raises_before_init", "--restarts=1");

        for (Agent agent : agents) {
            assertThat(agent.report().exitStatus()).isZero();
            assertThat(agent.process().lines())
                    .filteredOn(line -> line.contains("has finished"))
                    .singleElement()
                    .asString()
                    .endsWith("attempt 1");
        }
    }

    @TorchTest(
            usually = "1.9",
            with = {"KILL 0", "KILL 1", "STOP 1"})
    void aNodeThatDoesNotReturnEndsTheJobWithItsName(Torch torch, String fault) {
        int lost = Integer.parseInt(fault.split(" ", -1)[1]);
        List<Agent> agents = new Overnight(lab, torch).onTwoNodes("trains_until_told", RESTARTS, "--give-up-after=2s");
        long rank = Shells.pid(agents.get(lost).process(), "rank" + lost);
        agents.get(1 - lost).process().awaitLine("rank" + (1 - lost) + "=");

        agents.get(lost).process().signal(fault.split(" ", -1)[0]);
        if (fault.startsWith("STOP")) {
            Child.signal("KILL", rank);
        }

        Report report = agents.get(1 - lost).report();
        assertThat(report.attempts()).hasSize(1);
        assertThat(report.notRestarted()).startsWith("The node node" + lost + " has not returned");
    }

    @TorchTest(usually = "1.9")
    void anotherJobOfTheSameNameIsLeftAlone(Torch torch) {
        Object[] flags = {RESTARTS, Agent.server(lab.muster().start()), "--job=sweep"};
        Overnight healthy = new Overnight(lab, torch);
        Overnight failing = new Overnight(lab, torch);
        List<Agent> bystanders = Stream.of(0, 1)
                .map(rank -> Agent.start(lab, healthy.rank("trains_until_told", rank), flags))
                .toList();
        bystanders.get(1).process().awaitLine("rank1=");

        Stream.of(0, 1)
                .map(rank -> Agent.start(lab, failing.rank("raises_once", rank), flags))
                .toList()
                .forEach(agent -> assertThat(agent.report().story()).containsExactly("0 exception", "1 well"));
        healthy.go();

        bystanders.forEach(agent -> assertThat(agent.report().story()).containsExactly("0 well"));
    }

    @TorchTest(usually = "1.9")
    void nodesRestartTogetherThroughAServerThatHasLostItsMemory(Torch torch) {
        Overnight jobs = new Overnight(lab, torch);
        int adminPort = Ports.free();
        MusterProcess first = lab.muster("--admin-port", adminPort).start();
        List<Agent> agents = Stream.of(0, 1)
                .map(rank -> Agent.start(
                        lab, jobs.rank("trains_until_told", rank), RESTARTS, Agent.server(first), "--job=night"))
                .toList();
        long rank = Shells.pid(agents.get(1).process(), "rank1");
        eventually().until(() -> first.get("/api/v1/stores/night").contains("collectivesPerSecond"));

        first.process().kill();
        Child.signal("KILL", rank);
        agents.get(0).process().awaitLine("waiting for");
        jobs.go();
        lab.muster("--admin-port", adminPort).start();

        for (Agent agent : agents) {
            assertThat(agent.report().attempts())
                    .extracting(Report.Attempt::number)
                    .containsExactly(0, 1);
            assertThat(agent.report().exitStatus()).isZero();
        }
    }

    @Test
    void eachAttemptInheritsWhatTheFirstDid() {
        String attempt = "echo attempt $MUSTER_ATTEMPT $(grep SigIgn /proc/self/status); exit $((MUSTER_ATTEMPT + 3))";

        Command.Result result = Shells.bash(
                        lab, "trap '' HUP; exec \"$@\" --restarts 2 -- sh -c '" + attempt + "'", Shells.launcher())
                .run();

        String ignored = result.stdout().lines().findFirst().orElseThrow().substring("attempt 0".length());
        assertThat(Long.parseLong(ignored.replace("SigIgn:", "").strip(), 16) & 1)
                .isOne();
        assertThat(result.stdout().lines())
                .containsExactly("attempt 0" + ignored, "attempt 1" + ignored, "attempt 2" + ignored);
        assertThat(result.status()).isEqualTo(5);
    }
}
