package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.run.SharedHosts.Way;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Nobody gives up sooner, or tries harder, than on PyTorch. */
class TimeoutsIT {
    /** PyTorch counts whole seconds, so it gives up only once a timeout of 3 s is exceeded by one. */
    private static final double SOONEST_SECONDS = 3.9;

    private static final int MOST_CONNECTS_A_SECOND = 6;

    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    @Execution(CONCURRENT)
    @TorchTest(usually = {"1.9", "2.4", "2.14"})
    void aHostWaitsForAPeerThatIsHalfASecondTooLate(Torch torch) {
        assertPatient(torch, 0);
    }

    /** Older clients give up on time. */
    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aPeerWaitsForAHostThatIsHalfASecondTooLate(Torch torch) {
        assertPatient(torch, 1);
    }

    /** Only this test dials host 1, so the refusals there are its own. */
    @TorchTest(usually = {"1.9", "2.4", "2.14"})
    void aProgramsOwnClientBacksOffAndFailsAsOnPyTorch(Torch torch) {
        String connect = "dist.TCPStore('%%s', %d, 2, False, timedelta(seconds=2))".formatted(HOSTS.port());
        Console bare = HOSTS.bare(0, torch).console(lab);
        Console wrapped = HOSTS.wrapped(0, torch).console(lab);
        long refusals = HOSTS.refusals(1);
        long start = System.nanoTime();

        bare.begin(connect.formatted("node0"));
        String error = wrapped.fail(connect.formatted("node1"));

        double seconds = (System.nanoTime() - start) / 1e9;
        assertThat(error.split("\nMuster: ", 2)[0]).isEqualTo(bare.error().replace("node0", "node1"));
        assertThat(HOSTS.refusals(1) - refusals).isBetween(1L, (long) (MOST_CONNECTS_A_SECOND * seconds));
    }

    /** A busy machine may make the late rank later still. The early one may then give up, but never too soon. */
    private void assertPatient(Torch torch, int early) {
        Map<Way, List<Console>> jobs = new EnumMap<>(Way.class);
        for (Way way : Way.values()) {
            Machine machine = HOSTS.on(0, torch, way);
            int port = HOSTS.port();
            jobs.put(
                    way,
                    List.of(
                            machine.rank(lab, "localhost", port, early, 2),
                            machine.rank(lab, "localhost", port, 1 - early, 2)));
        }
        String now = jobs.get(Way.BARE).get(0).run("time.monotonic()");

        for (List<Console> job : jobs.values()) {
            job.get(0).begin("patience.init_at(%s, timeout=3)".formatted(now));
            job.get(1).begin("patience.init_at(%s + 3.5, timeout=30)".formatted(now));
        }

        for (Way way : Way.values()) {
            String gaveUpAfter = jobs.get(way).get(0).value();
            if (!gaveUpAfter.equals("None")) {
                assertThat(Double.parseDouble(gaveUpAfter)).as("%s", way).isGreaterThan(SOONEST_SECONDS);
            }
        }
    }
}
