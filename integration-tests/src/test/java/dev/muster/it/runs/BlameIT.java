package dev.muster.it.runs;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Findings, fences and {@code muster reap} must not point at a healthy process. */
class BlameIT {
    private static final Duration STALL = Duration.ofMillis(300);
    private static final Duration WELL_PAST_A_STALL = STALL.multipliedBy(4);

    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aJobThatLostNobodyIsReapedOnlyByNameWhenAnotherUsesItsPort(Torch torch) {
        MusterProcess muster = muster(STALL);
        Reported findings = new Reported(muster);
        Venue venue = Venue.on(muster, lab, torch);
        Ranks first = venue.ranks(2).form("gloo", "first");
        Ranks second = venue.ranks(2).form("gloo", "second");

        findings.holdFor(
                WELL_PAST_A_STALL, () -> assertThat(findings.of("stale-worker")).isEmpty());
        assertThat(findings.of("port-shared")).singleElement().satisfies(finding -> {
            assertThat(finding.get("run").asInt()).isOne();
            assertThat(Reported.pids(finding)).containsExactlyInAnyOrderElementsOf(first.pids());
        });
        assertThat(muster.cli("reap", "--yes").status()).isZero();
        first.run("me.agree('first')");
        second.run("me.agree('second')");

        assertThat(muster.cli("reap", "--run", 1, "--yes").status()).isZero();
        assertThat(first.of()).allMatch(rank -> rank.process().awaitExit() == 143);
        second.run("me.agree('second')");
    }

    @Execution(CONCURRENT)
    @TorchTest(
            only = "2.14",
            with = {
                "me.store.set(f'cpu//0/{rank()}', 'again'); [me.store.get(f'cpu//0/{peer}') for peer in (1, 2, 0)]",
                "gloo_on(dist.PrefixStore('cpu/', me.store), 3)",
                "me.destroy(); me.init('gloo')"
            })
    void replacedRanksThatFormTheGroupAgainAreFencedAndTheirSuccessorsAreNot(Torch torch, String formAgain) {
        MusterProcess muster = muster(STALL);
        Reported findings = new Reported(muster);
        Venue venue = Venue.on(muster, lab, torch);
        Ranks old = venue.ranks(3).form("gloo", "old");
        Ranks spare = venue.ranks(3);
        List<Console> healthy = List.of(old.rank(0), spare.rank(1), spare.rank(2));
        old.begin("me.destroy(keep=True); me.init('gloo')", 0);
        venue.awaitAhead(old.of(0));
        spare.begin("me.init('gloo')", 1, 2);
        healthy.forEach(Console::value);

        old.begin(formAgain, 1, 2);

        Long[] pids = healthy.stream().map(rank -> rank.process().pid()).toArray(Long[]::new);
        Runnable unblamed = () -> assertThat(findings.of("stale-worker", "port-shared"))
                .flatMap(Reported::pids)
                .doesNotContain(pids);
        eventually("the replaced ranks fail").until(() -> {
            unblamed.run();
            return old.of(1, 2).stream().noneMatch(Console::isBusy);
        });
        assertThat(old.of(1, 2))
                .allSatisfy(zombie -> assertThat(zombie.error())
                        .containsPattern("Connection reset by peer|[Ff]ailed to recv|Broken pipe"));
        findings.holdFor(WELL_PAST_A_STALL, unblamed);
        assertThat(new Seen(muster).runs())
                .filteredOn(run -> run.get("state").asString().equals("running"))
                .singleElement()
                .satisfies(run -> assertThat(run.get("members").valueStream())
                        .map(member -> member.get("pid").asLong())
                        .containsOnly(pids));
        healthy.forEach(rank -> rank.begin("me.new_group([0, 1, 2]); me.agree_in_subgroup('healthy')"));
        healthy.forEach(Console::value);
    }

    @Execution(CONCURRENT)
    @TorchTest(
            only = "2.4",
            with = {"me.destroy(keep=True)", "start_persistent_loader(); me.destroy()"})
    void oldConnectionsThatOutlastAReinitWithoutPidsAreNoFinding(Torch torch, String destroy) {
        MusterProcess muster = muster(STALL);
        Reported findings = new Reported(muster);
        Venue venue = Venue.on(muster, lab, torch);
        Ranks job = venue.ranks(2).form("gloo", "old");

        job.run(destroy);
        job.form("gloo", "new");

        findings.holdFor(WELL_PAST_A_STALL, () -> assertThat(findings.all()).isEmpty());
        venue.assertRunsWithNobodyFenced(2);
    }

    @Execution(CONCURRENT)
    @TorchTest(only = {"1.9", "2.0", "2.1"})
    void aWatchdogThatWaitsForAnAbortIsNoFinding(Torch torch) {
        MusterProcess muster = muster(Duration.ofMillis(1500));
        Ranks job = Venue.on(muster, lab, torch).ranks(2).form("nccl", "blocking");

        job.begin("await_abort(me.group.device_store(), times=3)");

        eventually().until(() -> {
            assertThat(new Reported(muster).all()).isEmpty();
            return job.of().stream().noneMatch(Console::isBusy);
        });
        job.values();
    }

    private MusterProcess muster(Duration stallAfter) {
        return lab.muster("--stall-after", stallAfter.toMillis() + "ms").start();
    }
}
