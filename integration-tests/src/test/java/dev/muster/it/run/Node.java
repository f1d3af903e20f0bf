package dev.muster.it.run;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import dev.muster.it.support.Zygote;

/** A {@code muster run} whose command is a zygote. What that forks is the agent's own, and starts in milliseconds. */
public final class Node {
    /** A name that never resolves. The lab lets no lookup leave the machine. */
    public static final String NOBODY = "nobody.invalid";

    private final Torch torch;
    private final Host host;
    private final Zygote zygote;
    private Agent agent;

    public Node(Lab lab, Torch torch, Host host, Object... flags) {
        this.torch = torch;
        this.host = host;
        this.zygote = new Zygote(lab, torch, command -> {
            agent = Agent.start(lab, command.on(host), flags);
            return agent.process();
        });
    }

    public Agent agent() {
        return agent;
    }

    /** Takes one of a lab's forked commands. */
    public Command own(Command command) {
        return command.on(host).forkedBy(zygote);
    }

    /** With {@code runs/moves.py} and {@code run/nccl_keys.py} in scope. */
    public Console console(Lab lab, String address, int port) {
        Console console = Ranks.process(consoleCommand(lab, address, port));
        console.run(importBackends());
        return console;
    }

    /** As {@link #console}, with a rank's variables. */
    public Console rank(Lab lab, String address, int port, int rank, int worldSize) {
        Console console = console(lab, address, port);
        console.run("os.environ.update(RANK='%d', WORLD_SIZE='%d')".formatted(rank, worldSize));
        return console;
    }

    public Ranks ranks(Lab lab, int port, int worldSize) {
        return ranks(lab, "127.0.0.1", port, worldSize);
    }

    /** Two or more ranks whose keys are on the server, as nobody answers at their address. It saves a second command. */
    public Ranks ranksOnServer(Lab lab, int port, int worldSize) {
        return ranks(lab, NOBODY, port, worldSize);
    }

    private Ranks ranks(Lab lab, String address, int port, int worldSize) {
        Ranks ranks = new Ranks(consoleCommand(lab, address, port), worldSize);
        ranks.run(importBackends());
        return ranks;
    }

    /** Ends the command with the status 0. */
    public Report end() {
        return exit(0);
    }

    /** For ranks that are stuck. After a success they would be given time to finish. */
    Report giveUp() {
        return exit(1);
    }

    private Report exit(int status) {
        agent.process().awaitLine("zygote ready");
        agent.process().send(Integer.toString(status));
        return agent.report();
    }

    private Command consoleCommand(Lab lab, String address, int port) {
        return own(lab.consoleCommand(torch)).env("MASTER_ADDR", address).env("MASTER_PORT", port);
    }

    private static String importBackends() {
        return "sys.path.insert(0, r'%s'); from nccl_keys import *".formatted(Project.PYTHON.resolve("run"));
    }
}
