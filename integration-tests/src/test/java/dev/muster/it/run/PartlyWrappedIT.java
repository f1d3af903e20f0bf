package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.SharedHosts.Way;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Jobs of which a part has no hook, is outside the command, or is under another command. */
class PartlyWrappedIT {
    /** Ways to start Python that lose the hook, as Python lists. */
    private static final List<String> HOOKLESS = List.of(
            "[sys.executable, '-I']",
            "['env', 'PYTHONPATH=/nowhere', sys.executable]",
            "['env', '-i', *(f'{name}={os.environ[name]}' for name in needed), sys.executable]");

    private static final Path WORKER = Machine.script("run/summing_worker.py");

    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    @AfterAll
    static void nobodyWasBlamed() {
        HOSTS.assertNoFindings();
    }

    /** Each of them imports PyTorch anew, so older releases get only the first. */
    @TorchTest(
            usually = {"1.9", "2.14"},
            differs = true)
    void ranksThatLostTheHookJoinOneThatHasIt(Torch torch) {
        List<String> peers = torch.atLeast("2.14") ? HOOKLESS : HOOKLESS.subList(0, 1);
        Machine machine = HOSTS.wrapped(0, torch);
        int port = HOSTS.port();
        int size = 1 + peers.size();

        List<Child> ranks = new ArrayList<>(
                List.of(worker(machine, "localhost", port, 0, size).start()));
        peers.forEach(python -> ranks.add(hookless(machine, python, port, ranks.size(), size)));

        assertCounted(ranks);
    }

    @TorchTest(usually = {"1.9", "2.14"})
    void aRankWithTheHookJoinsAHostThatLostIt(Torch torch) {
        Machine machine = HOSTS.wrapped(0, torch);
        int port = HOSTS.port();

        assertCounted(List.of(
                hookless(machine, HOOKLESS.get(0), port, 0, 2),
                worker(machine, "localhost", port, 1, 2).start()));
    }

    @TorchTest(
            usually = {"1.9", "2.14"},
            with = {"BARE BARE", "WRAPPED BARE", "BARE WRAPPED"})
    void aTrainerSendsWeightsToAnEngineThatWasStartedApart(Torch torch, String ways) {
        List<Machine> sides = Stream.of(ways.split(" ", -1))
                .map(way -> HOSTS.on(0, torch, Way.valueOf(way)))
                .toList();
        int groupsPort = HOSTS.port();
        List<Console> trainers = List.of(
                sides.get(0).rank(lab, "localhost", groupsPort, 0, 2),
                sides.get(0).rank(lab, "localhost", groupsPort, 1, 2));
        Console engine = sides.get(1).rank(lab, "localhost", HOSTS.port(), 0, 1);
        // An engine is seldom its command's only Python.
        Console enginesHelper = sides.get(1).console(lab);
        form(trainers);
        form(List.of(engine));
        String meet = "side, _, _ = next(dist.rendezvous('tcp://localhost:%d', %%d, 2))".formatted(HOSTS.port());

        trainers.get(0).begin(meet.formatted(0));
        engine.run(meet.formatted(1));
        trainers.get(0).value();

        trainers.get(0).run("side.set('weights', '0.25')");
        assertThat(engine.run("side.get('weights')")).isEqualTo("b'0.25'");
        Stream.concat(Stream.of(engine, enginesHelper), trainers.stream()).forEach(Console::finish);
    }

    @TorchTest(
            usually = {"1.9", "2.14"},
            with = {"BARE", "WRAPPED"})
    void oneRankInEachTerminalMeetsTheOtherThoughEachHasAManager(Torch torch, Way way) {
        int port = HOSTS.port();
        Machine second = way == Way.BARE ? HOSTS.bare(0, torch) : HOSTS.wrapped(0, torch, "second terminal");
        List<Console> ranks = List.of(
                HOSTS.on(0, torch, way).rank(lab, "localhost", port, 0, 2), second.rank(lab, "localhost", port, 1, 2));
        ranks.forEach(rank -> rank.run("import multiprocessing; manager = multiprocessing.Manager()"));

        form(ranks);

        ranks.forEach(Console::finish);
    }

    @TorchTest(
            usually = {"1.9", "2.14"},
            with = {"0", "1"})
    void oneOfTwoNodesIsBare(Torch torch, int bareNode) {
        Machine wrapped = HOSTS.wrapped(0, torch);
        Machine bare = HOSTS.bare(1, torch);
        List<Machine> nodes = bareNode == 0 ? List.of(bare, wrapped) : List.of(wrapped, bare);
        String address = bareNode == 0 ? "node1" : "node0";
        int plainPort = HOSTS.port();
        int staticPort = HOSTS.port();
        String endpoint = "--rdzv_endpoint=" + address + ":" + HOSTS.port();
        List<Child> plain = new ArrayList<>();
        List<Child> fixed = new ArrayList<>();
        List<Child> elastic = new ArrayList<>();

        for (int node = 0; node < 2; node++) {
            Command torchrun = nodes.get(node).torchrun(lab, "--nnodes=2", "--max_restarts=0");
            plain.add(worker(nodes.get(node), address, plainPort, node, 2).start());
            fixed.add(torchrun.args("--node_rank", node, "--master_addr", address, "--master_port", staticPort, WORKER)
                    .start());
            elastic.add(torchrun.args("--rdzv_backend=c10d", "--rdzv_id=job", endpoint, WORKER)
                    .start());
        }

        Stream.of(plain, fixed, elastic).forEach(PartlyWrappedIT::assertCounted);
    }

    /** With a server, the job's keys are on neither node. */
    @TorchTest(usually = {"1.9", "2.14"})
    void workersRestartAfterTheHooksFolderWasCleanedAwayOnOneNode(Torch torch) {
        String server = Agent.server(lab.muster().on(HOSTS.host(0)).start());
        Command torchrun = lab.torchrun(torch, "--nnodes=2", "--master_addr=node0", "--master_port", HOSTS.port())
                .args("--nproc_per_node=1", "--max_restarts=1", "--monitor_interval=0.1");
        Path worker = Machine.script("run/cleaned_worker.py");
        Command first = torchrun.args("--node_rank=0", "--start_method=fork", "--run_path", worker);
        Command second = torchrun.args("--node_rank=1", worker).env("CLEAN", lab.directory());

        List<Child> nodes = List.of(
                Agent.start(lab, first.on(HOSTS.host(0)), server).process(),
                Agent.start(lab, second.on(HOSTS.host(1)), server).process());

        nodes.get(1).awaitLine("cleaned");
        assertCounted(nodes);
    }

    private Command worker(Machine machine, String address, int port, int rank, int size) {
        return machine.python(lab, "run/summing_worker.py")
                .env("MASTER_ADDR", address)
                .env("MASTER_PORT", port)
                .rank(rank, size);
    }

    private Child hookless(Machine machine, String python, int port, int rank, int size) {
        Console starter = machine.rank(lab, "localhost", port, rank, size);
        starter.run("import subprocess; needed = 'MASTER_ADDR MASTER_PORT RANK WORLD_SIZE RES_OPTIONS'.split()");
        starter.begin("raise SystemExit(subprocess.call(%s + [r'%s']))".formatted(python, WORKER));
        return starter.process();
    }

    private static void form(List<Console> ranks) {
        ranks.forEach(rank -> rank.begin("me.init('gloo'); me.agree('partly')"));
        ranks.forEach(Console::value);
    }

    private static void assertCounted(List<Child> ranks) {
        Child.awaitSuccess(ranks);
        assertThat(ranks).allMatch(rank -> rank.output().contains("counted " + ranks.size() + " ranks"));
    }
}
