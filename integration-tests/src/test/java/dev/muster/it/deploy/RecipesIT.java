package dev.muster.it.deploy;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.JsonNode;

/** Runs what {@code muster env} prints, on the store's host and on another. SlurmIT does so for srun. */
@Slow
class RecipesIT {
    private static final Path SCRIPTS = Project.PYTHON.resolve("recipes");
    private static final String RUN = "# Run: ";
    private static final Map<String, String> printed = new HashMap<>();
    private static Lab shared;
    private static Network network;
    private static MusterProcess plain;
    private static MusterProcess adopting;

    @RegisterExtension
    final Lab lab = new Lab();

    @BeforeAll
    static void startServers() {
        shared = new Lab();
        network = shared.network();
        plain = shared.muster().on(network.storeHost()).start();
        adopting = shared.muster("--adopt-workers").on(network.storeHost()).start();
    }

    @AfterAll
    static void stopServers() {
        shared.close();
    }

    /** PyTorch 1.8 has no agent flag. */
    @TorchTest
    void envBesideTheStore(Torch torch) {
        assertForms(plain, List.of(2), new Job(plain, "env", "beside", torch, "train.py").nodes(2));
    }

    @TorchTest(since = "1.8")
    void envOnAnotherHost(Torch torch) {
        assertForms(plain, List.of(2), new Job(plain, "env", "remote", torch, "train.py").nodes(2));
    }

    @TorchTest(
            only = "2.14",
            with = {"beside", "remote"})
    void spawn(Torch torch, String placement) {
        assertForms(plain, List.of(2), new Job(plain, "spawn", placement, torch, "spawned.py").nodes(1));
    }

    @TorchTest(since = "2.7")
    void staticTorchrunBesideTheStore(Torch torch) {
        assertForms(plain, List.of(2), new Job(plain, "torchrun", "beside", torch, "train.py").nodes(2));
    }

    @TorchTest
    void staticTorchrunOnAnotherHost(Torch torch) {
        assertForms(plain, List.of(2), new Job(plain, "torchrun", "remote", torch, "train.py").nodes(2));
    }

    @TorchTest(
            since = "1.9",
            with = {"beside", "remote"})
    void elasticTorchrun(Torch torch, String placement) {
        Job job = new Job(adopting, "torchrun-elastic", placement, torch, "train.py");

        assertThat(job.recipe).contains("# Start the server with --adopt-workers.");
        assertForms(adopting, List.of(2), job.nodes(2));
    }

    /** The helper processes form a run of their own. */
    @TorchTest(
            since = "2.10",
            with = {"beside", "remote"})
    void checkpoint(Torch torch, String placement) {
        assertForms(plain, List.of(2, 2), new Job(plain, "checkpoint", placement, torch, "checkpoint.py").nodes(2));
    }

    static Stream<Arguments> frameworks() {
        if (!Boolean.getBoolean("frameworks")) {
            return Stream.of();
        }
        return Stream.of("beside", "remote")
                .flatMap(placement -> Stream.of(
                        Arguments.of("lightning", placement, 1, "ddp"),
                        Arguments.of("lightning", placement, 1, "ddp_spawn"),
                        Arguments.of("accelerate", placement, 1, ""),
                        Arguments.of("accelerate", placement, 2, "")));
    }

    @ParameterizedTest(name = "{0} {1} on {2} nodes {3}", allowZeroInvocations = true)
    @MethodSource
    void frameworks(String stack, String placement, int nodes, String strategy) {
        Torch torch = new Torch("2.10.0", Project.CACHE.resolve("tools/frameworks/bin/python"));
        Requires.that(Files.exists(torch.python()), "Lightning and accelerate: run scripts/test-tools frameworks");
        Function<Command, Command> wholeProgram = node -> node.env("STRATEGY", strategy)
                .env("HF_HUB_OFFLINE", 1)
                .env("HF_HOME", lab.directory())
                .fresh();

        Job job = new Job(plain, stack, placement, torch, "with_" + stack + ".py");

        assertForms(
                plain, List.of(2), job.nodes(nodes).stream().map(wholeProgram).toList());
    }

    private static void assertForms(MusterProcess muster, List<Integer> sizes, List<Command> nodes) {
        // With a pid, the answer is never a cached one.
        long before = Runs.lastNumber(
                muster.getJson("/api/v1/stores?pid=0").get("stores").get(0));

        Child.awaitSuccess(nodes.stream().map(Command::start).toList());

        eventually().untilAsserted(() -> {
            JsonNode store = muster.getJson("/api/v1/stores/default");
            assertThat(Runs.formedSizes(store, before)).as(store.toString()).isEqualTo(sizes);
        });
    }

    /** Two ranks, started as a recipe says. A shell expands its lines; the programs are then forked, for speed. */
    private final class Job {
        private final Torch torch;
        private final Host host;
        private final Path script;
        private final String recipe;

        Job(MusterProcess muster, String stack, String placement, Torch torch, String script) {
            this.torch = torch;
            this.host = placement.equals("beside") ? network.storeHost() : network.workerHost();
            this.script = SCRIPTS.resolve(script);
            this.recipe = printed.computeIfAbsent(
                    stack + placement,
                    unused -> lab.musterCommand("env", "--for", stack)
                            .args("--server", muster.address() + ":" + muster.adminPort())
                            .on(host)
                            .output());
            assertThat(recipe).contains("--placement " + placement);
        }

        List<Command> nodes(int count) {
            return IntStream.range(0, count).mapToObj(node -> node(node, count)).toList();
        }

        private Command node(int node, int count) {
            String command = recipe.substring(recipe.indexOf(RUN) + RUN.length());
            List<String> words = new ArrayList<>(lab.command("env", "-i", "/bin/sh", "-uc")
                    .args("NNODES=%d NODE_RANK=%d RANK=%2$d NPROC=%d WORLD_SIZE=2 JOB_ID=job\n"
                                    .formatted(count, node, 2 / count)
                            + recipe + "/usr/bin/env; printf '%s\\n' " + command)
                    .output()
                    .lines()
                    .toList());
            Map<String, String> environment = new HashMap<>();
            while (words.get(0).matches("\\w+=.*")) {
                String[] assignment = words.remove(0).split("=", 2);
                environment.put(assignment[0], assignment[1]);
            }
            String program = words.remove(0);
            words.replaceAll(word -> switch (word) {
                case "python" -> torch.python().toString();
                case "train.py" -> script.toString();
                default -> word;
            });
            return program(program, words).args(words).env(environment).on(host);
        }

        private Command program(String name, List<String> arguments) {
            return switch (name) {
                case "python" -> lab.python(torch, arguments.remove(0));
                case "torchrun" -> {
                    // The machine's own name does not lead into these namespaces.
                    Command torchrun = lab.torchrun(
                            torch, torch.atLeast("2.0") ? List.of("--local_addr", host.address()) : List.of());
                    yield arguments.contains("--no_python")
                            ? torchrun
                            : torchrun.args("--start_method=fork", "--run_path");
                }
                default -> lab.python(torch, torch.python().resolveSibling(name));
            };
        }
    }
}
