package dev.muster.it.run;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.nio.file.Path;
import java.util.List;
import tools.jackson.databind.json.JsonMapper;

/** Starts Pythons on one of the {@link SharedHosts}, either bare or under one {@code muster run} there. */
final class Machine {
    private final Torch torch;
    private final Host host;
    /** A process that has this host's name and hosts file. */
    private final long namesake;
    /** Null if bare. */
    private final Node node;

    Machine(Torch torch, Host host, long namesake, Node node) {
        this.torch = torch;
        this.host = host;
        this.namesake = namesake;
        this.node = node;
    }

    Node node() {
        return node;
    }

    Agent agent() {
        return node.agent();
    }

    /** A script under {@code src/test/python}. */
    Command python(Lab lab, String script, Object... args) {
        return interpreter(lab).args(Project.PYTHON.resolve(script)).args(args).named(script);
    }

    /** With one forked worker, unless the flags say otherwise. Add the script by {@link #script}. */
    Command torchrun(Lab lab, Object... flags) {
        return interpreter(lab)
                .args("-m", "torch.distributed.run", "--monitor_interval=0.1", "--start_method=fork", "--run_path")
                .args("--nproc_per_node=1")
                .args(flags)
                .named("torchrun");
    }

    static Path script(String name) {
        return Project.PYTHON.resolve(name);
    }

    /** With {@code runs/moves.py} in scope, and the modules {@code ports} and {@code patience}. */
    Console console(Lab lab) {
        Console console = Ranks.process(python(lab, "support/console.py"));
        console.run("sys.path.insert(0, r'%s'); import patience, ports".formatted(Project.PYTHON.resolve("run")));
        return console;
    }

    /** As {@link #console}, with a rank's variables. */
    Console rank(Lab lab, String address, int port, int rank, int worldSize) {
        Console console = console(lab);
        console.run("os.environ.update(MASTER_ADDR='%s', MASTER_PORT='%d', RANK='%d', WORLD_SIZE='%d')"
                .formatted(address, port, rank, worldSize));
        return console;
    }

    /** The address of the agent's own status page, as {@code HOST:PORT}. */
    String statusPage() {
        agent().process().awaitLine("http://");
        return agent().process().find("^muster: .*http://([^/\\s]+)");
    }

    /** The API behind that page. */
    Stores stores(Lab lab) {
        Command call = lab.command("python3", "-IS", script("support/http_call.py"))
                .args(List.of(statusPage().split(":", -1)))
                .on(host);
        return new Stores(path ->
                JsonMapper.shared().readTree(call.args("GET", path, "").output().split("\n", 2)[1]));
    }

    private Command interpreter(Lab lab) {
        Command command = lab.python(torch, "run/on_host.py", namesake);
        return node == null ? command.on(host) : node.own(command);
    }
}
