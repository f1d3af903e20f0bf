package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Torch;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The commands find a user's jobs with no address. Each test has hosts of its own, so no other test's job is there. */
class FindingJobsIT {
    private static final String ESCAPE = "\033[";

    @RegisterExtension
    final Lab lab = new Lab();

    private final Torch torch = Torch.newest();
    private Cluster cluster;

    @BeforeEach
    void makeHosts() {
        cluster = new Cluster(lab);
    }

    @Test
    void aJobOfTwoNodesIsFoundOnTheFirstWhileItRunsAndAfterwards() {
        Command.Result nothing = muster(0, "status").run();
        assertThat(nothing.status()).isEqualTo(3);
        assertThat(nothing.stderr()).startsWith("muster status: No job of yours is running");

        List<Node> nodes = Stream.of(0, 1)
                .map(host -> new Node(lab, torch, cluster.host(host), "--job=night", "--stall-after=1s"))
                .toList();
        List<Console> ranks = Stream.of(0, 1)
                .map(rank -> nodes.get(rank).rank(lab, "node0", Cluster.PORT, rank, 2))
                .toList();
        ranks.forEach(rank ->
                rank.begin("me.init('gloo'); exec(compile('def load(): time.sleep(3600)', 'data.py', 'exec'))"));
        ranks.forEach(Console::value);
        ranks.get(0).begin("dist.barrier()");
        ranks.get(1).begin("load()");
        assertThat(nodes.get(1).agent().process().awaitLine("Next: "))
                .contains("`muster stacks night`", "Run that command on node0.");

        Command.Result status = muster(0, "status").env("CLICOLOR_FORCE", 1).run();
        assertThat(status.status()).isOne();
        assertThat(status.stdout())
                .contains("stuck-collective: Rank 0", "Job night", ": stuck", "flagged: rank 1")
                .doesNotContain(ESCAPE);
        assertThat(muster(0, "stacks").output()).contains("load (data.py:1)");
        assertThat(muster(0, "status", "nihgt").run().status()).isEqualTo(2);
        Command.Result elsewhere = muster(1, "status").run();
        assertThat(elsewhere.status()).isOne();
        assertThat(elsewhere.stdout())
                .startsWith("Your jobs on this host: 1 job whose state is not known here")
                .containsIgnoringWhitespaces("is served by the `muster run` on node0. Run this command there.");
        assertThat(onTerminal(muster(0, "status")).output()).contains(ESCAPE + "1;31mstuck");
        assertThat(onTerminal(muster(0, "status")).env("NO_COLOR", 1).output())
                .contains(": stuck")
                .doesNotContain(ESCAPE);
        Child watch = onTerminal(muster(0, "status", "--watch", "--interval=100ms"))
                .env("NO_COLOR", 1)
                .start();
        assertThat(watch.awaitLines("2/2", 2)).allMatch(line -> line.matches("night +\\S+ +stuck +2/2 .*!.*\\s*"));
        assertThat(watch.output()).contains(ESCAPE + "H", "flagged: rank 1").doesNotContain(ESCAPE + "1;31m");
        watch.close();

        // The other node's rank is still there when the first node's command ends.
        ranks.get(0).process().kill();
        nodes.get(0).giveUp();

        assertThat(muster(0, "history", "--since=1h").output())
                .contains("night, run 1: failed (2 ranks", "cause: Rank");
        assertThat(muster(0, "stacks").output()).contains("Job night has ended.", "load (data.py:1)");
        assertThat(muster(0, "history", "--history-dir=off").run().status()).isEqualTo(3);
    }

    @Test
    void aJobWaitsForItsServerToStartAndIsFoundThereOnce() {
        Child late = muster(1, "run", "--server=node0:1234", "--job=late", "--", "sh", "-c", "echo started; read -r _")
                .start();
        late.awaitLine("waiting up to 10s for the server to start");
        lab.muster("--admin-port=1234").on(cluster.host(0)).start();
        late.awaitLine("started");
        Node node = new Node(lab, torch, cluster.host(1), "--server=node0:1234", "--job=shown");
        Ranks ranks = node.ranks(lab, Cluster.PORT, 2).form("gloo", "token");

        JsonNode status =
                JsonMapper.shared().readTree(muster(1, "status", "--json").output());
        assertThat(status.path("stores"))
                .map(job -> job.path("name").asString())
                .containsExactlyInAnyOrder("late", "shown");

        ranks.run("me.destroy()");
        ranks.finish();
        eventually()
                .untilAsserted(
                        () -> assertThat(muster(1, "history").output()).containsOnlyOnce("shown, run 1: completed"));
        node.end();
        assertThat(lab.directory().resolve("state")).doesNotExist();
    }

    @Test
    void anotherUsersJobIsNotFound() {
        Requires.root();
        Child job = muster(0, "run", "--job=mine", "--", "sh", "-c", "echo started; read -r _")
                .start();
        job.awaitLine("started");
        Path jar = lab.scratch().resolve("muster.jar");
        lab.command("install", "-m", "644", Project.JAR, jar).output();

        Command.Result other = lab.command(
                        "setpriv",
                        "--reuid=65534",
                        "--regid=65534",
                        "--clear-groups",
                        Project.JAVA,
                        "-jar",
                        jar,
                        "status")
                .in(jar.getParent())
                .on(cluster.host(0))
                .run();

        assertThat(muster(0, "status").output()).contains("Job mine");
        assertThat(other.stderr()).contains("No job of yours is running");
    }

    private Command muster(int host, Object... args) {
        return lab.musterCommand(args).on(cluster.host(host));
    }

    private static Command onTerminal(Command command) {
        return command.wrappedIn(List.of("python3", "-c", "import pty, sys; pty.spawn(sys.argv[1:])"))
                .env("TERM", "xterm");
    }
}
