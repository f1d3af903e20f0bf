package dev.muster.it.benchmark;

import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** What {@code scripts/benchmark} runs. */
@Command(
        name = "scripts/benchmark",
        sortOptions = false,
        description = "Measures Muster beside PyTorch's own server, on loopback. Needs Linux.")
public final class Benchmark implements Callable<Integer> {
    private static final long DESCRIPTORS_NEEDED = 17_000;

    @Option(names = "--rounds", paramLabel = "N", description = "How many times to run each workload. Default: 3.")
    int rounds = 3;

    @Option(
            names = "--only",
            paramLabel = "WORKLOAD",
            split = ",",
            description = "Such as run,join; docs/performance.md lists them. Default: all but watch and goodput.")
    List<String> only = new ArrayList<>();

    @Option(names = "--java", paramLabel = "HOME", description = "A JDK to run Muster on; repeat it to compare JDKs.")
    List<Path> javaHomes = new ArrayList<>();

    @Option(names = "--beside", paramLabel = "CHECKOUT", description = "Another checkout of Muster, to judge a change.")
    List<Path> others = new ArrayList<>();

    @Option(names = "--muster-only", description = "Leave PyTorch's server out.")
    boolean musterOnly;

    @Option(
            names = "--tiny",
            description = "Shrink every workload, to see that the benchmark works. The figures then mean nothing.")
    boolean tiny;

    @Option(
            names = "--write",
            paramLabel = "PAGE",
            arity = "0..1",
            fallbackValue = "docs/performance.md",
            description = "Put the table and the plot into this page. Default: docs/performance.md.")
    Path page;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    public static void main(String[] args) {
        Runtime.getRuntime()
                .addShutdownHook(new Thread(
                        () -> ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly)));
        System.exit(new CommandLine(new Benchmark()).execute(args));
    }

    @Override
    public Integer call() throws InterruptedException {
        try {
            run();
            return CommandLine.ExitCode.OK;
        } catch (IOException | IllegalArgumentException | IllegalStateException e) {
            System.err.println("benchmark: " + e.getMessage());
            return CommandLine.ExitCode.SOFTWARE;
        }
    }

    private void run() throws IOException, InterruptedException {
        if (rounds < 1) {
            throw new IllegalArgumentException("--rounds must be at least 1");
        } else if (!tiny && Machine.descriptorLimit() < DESCRIPTORS_NEEDED) {
            throw new IOException("it needs " + DESCRIPTORS_NEEDED + " open files; raise the limit with ulimit -n");
        }
        Page target = page == null ? null : new Page(Project.ROOT.resolve(page));
        Results results = new Results(workloads(), contenders());
        String loadBefore = Machine.loadAverage();
        for (Contender contender : results.contenders()) {
            measure("preparing", contender, Benchmark::prepare);
        }
        for (int round = 1; round <= rounds; round++) {
            for (Workload workload : results.workloads()) {
                String step = "round " + round + " of " + rounds + ", " + workload.id();
                for (int turn = 0; turn < workload.turnsPerRound(); turn++) {
                    List<Contender> order = new ArrayList<>(results.contenders());
                    Collections.rotate(order, round + turn);
                    for (Contender contender :
                            order.stream().filter(workload::runsOn).toList()) {
                        results.add(workload, contender, measure(step, contender, workload.load()));
                    }
                }
            }
        }
        String conditions = conditions(results, loadBefore);
        System.out.println("\n" + results.table() + "\n" + conditions);
        if (target != null) {
            target.write(results, conditions);
        }
    }

    private List<Workload> workloads() {
        List<Workload> all = Workload.all(tiny);
        List<String> ids = all.stream().map(Workload::id).toList();
        if (!ids.containsAll(only)) {
            throw new IllegalArgumentException("--only takes these workloads: " + String.join(", ", ids));
        }
        return only.isEmpty()
                ? Workload.usual(tiny)
                : all.stream().filter(workload -> only.contains(workload.id())).toList();
    }

    private List<Contender> contenders() throws IOException {
        List<Contender> contenders = new ArrayList<>();
        if (!musterOnly) {
            contenders.add(new Contender.Libuv(Torch.newest()));
        }
        for (Path home : javaHomes.isEmpty() ? List.of(Path.of(System.getProperty("java.home"))) : javaHomes) {
            contenders.add(Contender.Muster.on(Project.ROOT, Project.ROOT.resolve(home)));
            for (Path other : others) {
                contenders.add(
                        Contender.Muster.on(Project.ROOT.resolve(other).normalize(), Project.ROOT.resolve(home)));
            }
        }
        return contenders;
    }

    /** The launcher builds its class caches, and the kernel reads the files in. */
    private static void prepare(Trial trial) throws IOException, InterruptedException {
        if (trial.contender() instanceof Contender.Muster muster) {
            trial.launch(muster.launch("run", "--", "true")).waitFor();
        }
        trial.startUntilReady();
        if (trial.contender() instanceof Contender.Muster && !trial.server().maps("/class-cache/")) {
            System.err.print(" it has no class cache, which will slow it; see store-server/target/class-cache;");
        }
    }

    private static Map<Figure, Double> measure(String step, Contender contender, Workload.Load load)
            throws IOException, InterruptedException {
        System.err.print(step + ", " + contender.name() + ":");
        try (Trial trial = new Trial(contender)) {
            load.run(trial);
            trial.figures()
                    .forEach((figure, value) -> System.err.print("  " + figure.label + " " + figure.format(value)));
            System.err.println(trial.figures().isEmpty() ? " done" : "");
            return trial.figures();
        } catch (IOException | IllegalStateException e) {
            System.err.println(" failed");
            throw new IOException(e.getMessage() + "\nIts log is " + Trial.LOG, e);
        }
    }

    private String conditions(Results results, String loadBefore) throws IOException {
        return String.format(
                Locale.ROOT,
                "Medians of %d %s, with ratios in brackets. %s.%n%s. Load average %s before and %s after.",
                rounds,
                rounds == 1 ? "round" : "rounds",
                results.contenders().stream().map(Contender::description).collect(Collectors.joining("; ")),
                Machine.describe(),
                loadBefore,
                Machine.loadAverage());
    }
}
