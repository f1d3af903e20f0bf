package dev.muster.internal.cli.reap;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.cli.reap.ProcFs.Life;
import dev.muster.internal.cli.reap.ProcFs.Socket;
import dev.muster.internal.cli.reap.ReapPlan.Reported;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

class ReapPlanTest {
    private static final InetSocketAddress STORE = new InetSocketAddress("10.0.0.1", 29500);

    private final List<Reported> reported = new ArrayList<>();
    private final List<ProcFs.LocalProcess> processes = new ArrayList<>();
    private boolean sendsPid = true;
    private int ports = 4000;

    private Socket unreported() {
        return new Socket(++ports, new InetSocketAddress("10.0.0.7", ports), STORE);
    }

    private Socket report(Socket socket, boolean worker, boolean stale) {
        reported.add(new Reported("default", STORE.getPort(), 1L, socket.local(), 0, sendsPid, worker, stale));
        return socket;
    }

    private Socket stale() {
        return report(unreported(), true, true);
    }

    private Socket live() {
        return report(unreported(), true, false);
    }

    private void process(long pid, long parent, Socket... sockets) {
        processes.add(new ProcFs.LocalProcess(new Life(pid, 0, parent, false), "python", false, List.of(sockets)));
    }

    private List<Long> doomed() {
        return new ReapPlan(
                        reported,
                        Set.of(STORE.getPort()),
                        address -> address.equals(STORE.getAddress()) || address.isLoopbackAddress())
                .targets(processes).stream()
                        .filter(target -> target.sparedBecause() == null)
                        .map(target -> target.process().life().pid())
                        .toList();
    }

    @Test
    void endsEveryHolderOfAStaleSocketButNotTheirLauncher() {
        Socket inherited = stale();
        process(10, 1, report(unreported(), false, false));
        process(11, 10, inherited);
        process(12, 11, inherited);
        process(13, 10, live());
        assertThat(doomed()).containsExactly(11L, 12L);
    }

    @Test
    void sparesAProcessThatInitialisedAgainWithItsChildrenAndParents() {
        Socket old = stale();
        process(10, 1, stale());
        process(11, 10, old, live());
        process(12, 11, old);
        assertThat(doomed()).isEmpty();
    }

    @Test
    void allowsOneSilentTwinOnlyToClientsThatSendNoPid() {
        process(10, 1, stale(), unreported());
        sendsPid = false;
        process(11, 1, stale(), unreported());
        process(12, 1, stale(), unreported(), unreported());
        assertThat(doomed()).containsExactly(11L);
    }

    @Test
    void theSamePortTowardsAnotherServerProvesNothing() {
        Socket reportedOne = stale();
        process(10, 1, new Socket(1, reportedOne.local(), new InetSocketAddress("10.0.0.2", 29500)));
        process(11, 1, new Socket(2, reportedOne.local(), new InetSocketAddress("10.0.0.1", 29501)));
        assertThat(doomed()).isEmpty();
    }

    @Test
    void otherNetworkNamespacesMayRepeatAnAddress() {
        InetSocketAddress loopbackStore =
                new InetSocketAddress(NetUtil.createInetAddressFromIpAddressString("127.0.0.1"), 29500);
        process(
                10,
                1,
                report(
                        new Socket(
                                1,
                                new InetSocketAddress(NetUtil.createInetAddressFromIpAddressString("127.0.0.1"), 4000),
                                loopbackStore),
                        true,
                        true));
        Socket one = stale();
        process(11, 1, one);
        process(12, 1, new Socket(2, one.local(), one.remote()));
        assertThat(doomed()).isEmpty();
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void procShowsThisProcessWithItsSocketAndTellsALaterLifeFromIt() throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket server = new ServerSocket(0, 1, loopback);
                java.net.Socket client = new java.net.Socket(loopback, server.getLocalPort())) {
            ProcFs proc = new ProcFs(Path.of("/proc"));
            ProcFs.LocalProcess self = proc.processes().stream()
                    .filter(one -> one.life().pid() == ProcessHandle.current().pid())
                    .findAny()
                    .orElseThrow();
            assertThat(self.sockets())
                    .anyMatch(socket -> socket.local().equals(client.getLocalSocketAddress())
                            && socket.remote().equals(client.getRemoteSocketAddress()));
            assertThat(proc.reread(self.life())).isNotNull();
            assertThat(proc.reread(new Life(self.life().pid(), self.life().startTicks() - 1, 1, false)))
                    .isNull();
        }
    }
}
