package dev.muster.it.faults;

import static dev.muster.it.faults.Reports.assertRefusal;
import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Requires;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A host that is too small for what is asked of it. */
class DescriptorsIT {
    private static final Request WRITE = new Request.Set("/key", Blob.EMPTY);

    @RegisterExtension
    final Lab lab = new Lab();

    private final String prlimit = Requires.program("prlimit").toString();

    @Test
    void connectionsStopShortOfTheLimitSoThatTheServerCanSayWhy() throws IOException {
        MusterProcess muster = lab.muster().prefix(prlimit, "--nofile=150").start();
        SteadyJob job = new SteadyJob(lab, muster);

        try (Crowd crowd = new Crowd(muster.socketAddress())) {
            int served = 0;
            for (int i = 0; i < 200; i++) {
                served += crowd.add().survives(WRITE) ? 1 : 0;
            }

            assertThat(served).isBetween(90, 100);
            assertRefusal(muster, "file-descriptors", "150", "ulimit -n");
            job.assertFormsANewGroup();
        }
        try (Crowd later = new Crowd(muster.socketAddress())) {
            eventually().until(() -> later.add().survives(WRITE));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void whenAcceptingFailsNewClientsWaitAndOldOnesGoOn(boolean nio) throws IOException {
        MusterProcess muster = lab.muster()
                .prefix(prlimit, "--nofile=1000")
                .jvm("-Dio.netty.transport.noNative=" + nio)
                .start();
        SteadyJob job = new SteadyJob(lab, muster);
        lab.command(prlimit, "--pid", muster.pid(), "--nofile=3:1000").output();

        try (Peer worker = Peer.greeted(muster.socketAddress());
                Peer probe = new Peer(new InetSocketAddress(muster.address(), muster.adminPort()))) {
            probe.send("GET /livez HTTP/1.0\r\n\r\n".getBytes(StandardCharsets.US_ASCII));
            muster.process().awaitLines("Too many open files", 2);
            job.assertFormsANewGroup();

            lab.command(prlimit, "--pid", muster.pid(), "--nofile=1000:1000").output();

            assertThat(worker.survives(WRITE)).isTrue();
            assertThat(probe.read(12)).asString(StandardCharsets.US_ASCII).endsWith(" 200");
            assertRefusal(muster, "file-descriptors", "Too many open files", "ulimit -n");
        }
    }

    @Test
    void aWorldSizeThatTheHostCannotHoldIsWarnedOfAtStart() {
        Host host = lab.network().storeHost();
        // This setting belongs to the test's own network namespace.
        lab.command("sh", "-c", "echo 200 > /proc/sys/net/core/somaxconn")
                .on(host)
                .output();

        assertThat(warningsFor(200, host)).isEmpty();
        assertThat(warningsFor(201, host))
                .contains(
                        "ulimit -n",
                        "net.core.somaxconn (200)",
                        "--max-connections is 400",
                        "gloo",
                        "--max-store-bytes");
    }

    private String warningsFor(int worldSize, Host host) {
        MusterProcess muster = lab.muster(
                        "--world-size", worldSize, "--max-connections", 400, "--max-store-bytes", "20MiB")
                .prefix(prlimit, "--nofile=600")
                .on(host)
                .start();
        muster.process().signal("TERM");
        muster.process().awaitExit();
        return String.join(
                "\n",
                muster.log().lines().filter(line -> line.contains(" WARN ")).toList());
    }
}
