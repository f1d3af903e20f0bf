package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The hook and the agent leave the program as it would be without them. */
class HookIT {
    private static final Path CASES = Project.PYTHON.resolve("run/hook_cases.py");

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            usually = {"1.9", "2.14"},
            differs = true)
    void storesCloseAtDestroyCarryLargeValuesAndLeavePicklingAlone(Torch torch) {
        Command command = cases(
                torch,
                "stores_close_without_the_collector",
                "large_values_pass_both_ways",
                "wrapped_functions_can_be_pickled");

        Agent.start(lab, command).report().assertHealthy(2, 2, 2, 2, 2);
    }

    @Test
    void rpcIsServedAndIsNoRun() {
        Agent.start(lab, cases(Torch.newest(), "rpc_beside_a_group")).report().assertHealthy(2);
    }

    @Test
    void twoSpawnsOfOneCommandOnOnePortNeverMix() {
        Agent agent = Agent.start(lab, cases(Torch.newest(), "two_trials_on_one_port"));

        agent.process().awaitLines("a rank has started", 1);
        eventually("the first trial has a run").until(() -> Stores.of(agent).lastRun() == 1);
        agent.process().send("");
        eventually("the second trial has its own").until(() -> Stores.of(agent).lastRun() == 2);
        agent.process().send("\n\n");

        agent.report().assertHealthy(2, 2);
    }

    /** What it costs in time is in docs/internals/hook.md. */
    @Test
    void aPythonWithoutPyTorchLoadsNextToNothingMore() {
        List<Object> python = List.of(Torch.newest().python(), "-c", "import sys; print(*sys.modules)");

        List<String> bare = List.of(lab.command(python).output().strip().split(" "));
        String hooked = lab.command(Shells.jar(lab), python).output();

        assertThat(hooked.strip().split(" "))
                .filteredOn(module -> !bare.contains(module) && !module.startsWith("importlib"))
                .containsExactlyInAnyOrder("sitecustomize", "_muster_originals", "atexit");
    }

    @Test
    void anUnknownReleaseAndASurpriseAreEachSaidOnceAndLeftAlone() throws IOException {
        Path distributed = Files.createDirectories(lab.directory().resolve("torch/distributed"));
        Files.writeString(distributed.resolveSibling("__init__.py"), "__version__ = '3.0.0'");
        Files.writeString(distributed.resolve("__init__.py"), "");
        Files.writeString(distributed.resolve("distributed_c10d.py"), "init_process_group = print");
        String twice = "for i in 1 2; do \"$0\" -c 'from torch.distributed.distributed_c10d import *\n"
                + "assert init_process_group is print' || exit; done";
        Supplier<Command> command =
                () -> lab.command("sh", "-c", twice, Torch.newest().python()).in(lab.directory());

        Agent unknown = Agent.start(lab, command.get());
        unknown.report().assertHealthy();
        assertThat(unknown.process().output()).containsOnlyOnce("does not know PyTorch 3.0.0");

        Agent forced = Agent.start(lab, command.get(), "--hook=force");
        forced.report().assertHealthy();
        assertThat(forced.process().output())
                .containsOnlyOnce("is left as it is")
                .doesNotContain("does not know");
    }

    private Command cases(Torch torch, String... names) {
        return lab.command(torch.python(), CASES, List.of(names))
                .env("MASTER_PORT", Ports.free())
                .env("RPC_PORT", Ports.free());
    }
}
