package dev.muster.internal.cli.reap;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.muster.internal.cli.reap.ProcFs.Life;
import dev.muster.internal.cli.reap.ProcFs.Pipes;
import dev.muster.internal.cli.reap.ProcFs.Socket;
import dev.muster.internal.cli.reap.ProcFs.Traits;
import dev.muster.internal.cli.reap.ReapPlan.Reason;
import dev.muster.internal.cli.reap.ReapPlan.Target;
import dev.muster.internal.cli.reap.Reported.Role;
import dev.muster.internal.cli.reap.Reported.Standing;
import io.netty.util.NetUtil;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

class ReapPlanTest {
    private static final InetSocketAddress STORE = new InetSocketAddress("10.0.0.1", 29500);
    private static final Selection ALL = new Selection(null, null);
    private static final Reported.Run CLOSED = new Reported.Run(1, "", 100L);
    private static final Reported.Run OPEN = new Reported.Run(2, "", null);
    // The masks of caught signals are those of real processes.
    private static final Traits FORK = new Traits("python", true, 0x100010002L);
    private static final Traits LOADER = new Traits("pt_data_worker", true, 0x1000044c2L);
    private static final Traits OLD_LOADER = new Traits("python", true, 0x1000044c2L);
    private static final Pipes NO_PIPES = new Pipes(Set.of(), Set.of());
    /** Both ends of two queues, and standard output. */
    private static final Pipes QUEUES = new Pipes(Set.of(70L, 71L), Set.of(70L, 71L, 9L));

    private final List<Reported> reported = new ArrayList<>();
    private final List<ProcFs.LocalProcess> processes = new ArrayList<>();
    private boolean sendsPid = true;
    private String store = "default";
    private long nowMillis;
    private int ports = 4000;

    private Socket unreported() {
        return new Socket(++ports, new InetSocketAddress("10.0.0.7", ports), STORE);
    }

    private Socket report(Socket socket, Reported.@Nullable Run run, Role role, Standing standing) {
        Reported.Ends ends = new Reported.Ends(socket.local(), STORE.getPort());
        reported.add(new Reported(store, ends, run, run == null ? null : 0, sendsPid, role, standing, nowMillis));
        return socket;
    }

    private Socket member(Reported.Run run) {
        return report(unreported(), run, Role.WORKER, Standing.OTHER);
    }

    private Socket outsider(Role role) {
        return report(unreported(), null, role, Standing.OTHER);
    }

    private Socket stale() {
        return report(unreported(), CLOSED, Role.WORKER, Standing.STALE);
    }

    private Socket live() {
        return member(OPEN);
    }

    private void process(long pid, long parent, Socket... sockets) {
        process(pid, parent, FORK, NO_PIPES, sockets);
    }

    private void process(long pid, long parent, Traits traits, @Nullable Pipes pipes, Socket... sockets) {
        processes.add(new ProcFs.LocalProcess(
                new Life(pid, 0, parent, false), "python", traits, false, List.of(sockets), pipes));
    }

    /** As an ordinary user sees it. */
    @BeforeEach
    void init() {
        processes.add(
                new ProcFs.LocalProcess(new Life(1, 0, 0, false), "init", Traits.UNKNOWN, false, List.of(), null));
    }

    private Ownership ownership() {
        return new Ownership(
                reported,
                Set.of(STORE.getPort()),
                address -> address.equals(STORE.getAddress()) || address.isLoopbackAddress());
    }

    private List<Target> listed(Selection selection) {
        return new ReapPlan(ownership(), processes, selection).targets();
    }

    private List<Long> doomed(Selection selection) {
        return listed(selection).stream()
                .filter(target -> target.sparedBecause() == null)
                .map(Target::pid)
                .toList();
    }

    private List<Long> doomed() {
        return doomed(ALL);
    }

    private static Selection run(long number) {
        return new Selection("default", number);
    }

    @Test
    void endsEveryHolderOfAStaleSocketButNotTheirLauncher() {
        Socket inherited = stale();
        process(10, 1, outsider(Role.LAUNCHER));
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
                        CLOSED,
                        Role.WORKER,
                        Standing.STALE));
        Socket one = stale();
        process(11, 1, one);
        process(12, 1, new Socket(2, one.local(), one.remote()));
        assertThat(doomed()).isEmpty();
    }

    @Test
    void aConnectionWithASeatInALiveRunIsSparedWhateverItsOtherSeats() {
        process(10, 1, report(member(new Reported.Run(3, "checkpoint/", null)), CLOSED, Role.WORKER, Standing.STALE));
        assertThat(doomed()).isEmpty();
        assertThat(doomed(run(1))).isEmpty();
    }

    @Test
    void loadersOfADeadRankAreOrphansWithOrWithoutAConnectionOfTheirOwn() {
        Socket inherited = live();
        process(11, 1, LOADER, QUEUES, outsider(Role.CLIENT), inherited);
        process(12, 1, OLD_LOADER, QUEUES, inherited);
        process(13, 1, live());
        assertThat(listed(ALL))
                .extracting(
                        Target::pid,
                        Target::reason,
                        target -> target.connection().runNumber(),
                        Target::sparedBecause)
                .containsExactly(tuple(11L, Reason.ORPHANED, 2L, null), tuple(12L, Reason.ORPHANED, 2L, null));
    }

    @Test
    void aLauncherThatAdoptedTheOrphansIsNotTheirRank() {
        Socket agent = outsider(Role.LAUNCHER);
        process(10, 1, FORK, new Pipes(Set.of(9L), Set.of()), agent);
        process(11, 10, LOADER, QUEUES, agent, live());
        assertThat(doomed()).containsExactly(11L);
    }

    @Test
    void theLoadersOfALiveRankAreNotListedEvenIfItHasDroppedItsConnection() {
        Socket inherited = live();
        process(10, 1, FORK, QUEUES, inherited);
        process(11, 10, LOADER, QUEUES, inherited);
        Pipes others = new Pipes(Set.of(80L), Set.of(80L));
        process(20, 1, FORK, others);
        process(21, 20, LOADER, others, member(CLOSED), outsider(Role.CLIENT));
        assertThat(listed(ALL)).isEmpty();
    }

    @Test
    void aJobThatWentOnInAForkIsNoOrphanNorAreTheLoadersItInherited() {
        Socket inherited = live();
        process(11, 1, FORK, QUEUES, inherited);
        process(12, 1, LOADER, QUEUES, inherited);
        process(13, 1, LOADER, QUEUES, live());
        assertThat(listed(ALL)).isEmpty();
    }

    @Test
    void aProcessThatOnlyResemblesALoaderIsNoOrphan() {
        Traits faulthandlerAndSigterm = new Traits("python", true, 0x1000044eaL);
        process(10, 1, faulthandlerAndSigterm, new Pipes(Set.of(80L), Set.of(80L)), live());
        process(11, 1, new Traits("pt_data_worker", false, 0x1000044c2L), QUEUES, live());
        process(12, 1, LOADER, NO_PIPES, live());
        assertThat(listed(ALL)).isEmpty();
    }

    @Test
    void aParentThatCannotBeSeenMayBeTheRank() {
        process(10, 1, Traits.UNKNOWN, null);
        process(11, 10, LOADER, QUEUES, live());
        process(12, 0, LOADER, QUEUES, live());
        assertThat(listed(ALL)).isEmpty();
    }

    @Test
    void aStaleLoaderGoesWithItsRankDespiteItsOwnConnection() {
        Socket inherited = stale();
        process(10, 1, FORK, QUEUES, inherited);
        process(11, 10, LOADER, QUEUES, inherited, outsider(Role.CLIENT));
        assertThat(doomed()).containsExactly(10L, 11L);
    }

    @Test
    void aStaleLoaderIsSparedWhileItsRankLivesOn() {
        Socket inherited = stale();
        process(10, 1, FORK, QUEUES, inherited, outsider(Role.CLIENT));
        process(11, 10, LOADER, QUEUES, inherited);
        Pipes others = new Pipes(Set.of(80L), Set.of(80L));
        process(20, 1, FORK, others);
        process(21, 20, LOADER, others, stale());
        assertThat(doomed()).isEmpty();
    }

    @Test
    void aStoreLimitsWhatIsListedButNotWhatSpares() {
        process(10, 1, stale());
        Socket liveElsewhere = live();
        store = "lease";
        process(11, 1, stale());
        process(12, 1, stale(), liveElsewhere);
        assertThat(doomed(new Selection("lease", null))).containsExactly(11L);
        assertThat(doomed(run(1))).containsExactly(10L);
    }

    @Test
    void aNamedRunLosesEveryProcessWhateverItsStandingAndNoOtherRunAny() {
        Socket inherited = live();
        process(10, 1, outsider(Role.LAUNCHER));
        process(11, 10, FORK, QUEUES, inherited, outsider(Role.CLIENT));
        process(12, 11, LOADER, QUEUES, inherited, outsider(Role.CLIENT));
        process(13, 1, member(CLOSED));
        process(14, 1, stale());
        assertThat(doomed(run(2))).containsExactly(11L, 12L);
        assertThat(doomed(run(1))).containsExactly(13L, 14L);
    }

    @Test
    void aProcessThatKeptItsOldGroupBelongsToTheNewerRun() {
        Socket old = member(CLOSED);
        process(10, 1, old, live());
        process(11, 10, old);
        assertThat(doomed(run(1))).isEmpty();
        assertThat(doomed(run(2))).containsExactly(10L);
    }

    @Test
    void aNamedRunSparesLaunchersAndProcessesOnTheirWayToTheNextRun() {
        process(10, 1, member(CLOSED), outsider(Role.LAUNCHER));
        process(11, 1, report(unreported(), CLOSED, Role.WORKER, Standing.MOVED_ON), outsider(Role.CLIENT));
        process(12, 1, member(CLOSED), outsider(Role.CLIENT));
        Socket old = member(CLOSED);
        nowMillis = 101;
        process(13, 1, old, outsider(Role.CLIENT));
        assertThat(doomed(run(1))).containsExactly(12L);
    }

    @Test
    void aClosedRunIsPointedOutOnlyForProcessesThatNamingItWouldAdd() {
        process(10, 1, member(CLOSED));
        process(11, 1, stale());
        process(12, 1, member(CLOSED), live());
        process(13, 1, live());
        assertThat(ClosedRun.find(ownership(), processes, ALL, listed(ALL)))
                .containsExactly(new ClosedRun("default", 1, List.of(10L)));
        assertThat(ClosedRun.find(ownership(), processes, new Selection("lease", null), List.of()))
                .isEmpty();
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
