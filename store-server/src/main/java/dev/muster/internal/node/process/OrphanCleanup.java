package dev.muster.internal.node.process;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;

/**
 * What the {@link Guard} runs after the agent was killed. It ends the job, which has lost its store, and the command,
 * for which the KILL was meant. The arguments are the agent's folder, {@code --kill-after} in milliseconds, and the
 * notes of a {@link KnownProcesses}.
 */
public final class OrphanCleanup {
    private static final Comparator<Proc> OLDEST_FIRST =
            Comparator.comparingLong(Proc::startTicks).thenComparingLong(Proc::pid);

    private final String folder;
    private final KnownProcesses knownProcesses;

    private OrphanCleanup(String folder, KnownProcesses knownProcesses) {
        this.folder = folder;
        this.knownProcesses = knownProcesses;
    }

    public static void main(String[] args) {
        try {
            Duration killAfter = Duration.ofMillis(Long.parseLong(args[1]));
            new OrphanCleanup(args[0], KnownProcesses.of(List.of(args).subList(2, args.length))).run(killAfter);
        } finally {
            Folders.remove(Path.of(args[0]));
        }
    }

    private void run(Duration killAfter) {
        findStartingCommand();
        for (Proc process :
                census().others().stream().filter(knownProcesses::isCommand).toList()) {
            if (process.catches(Signals.TERM)) {
                // A command that handles TERM may clean up or pass the signal on, so it is ended after the ranks.
                knownProcesses.add(process);
            } else {
                // A script must not go on to its next line when the ranks end.
                process.signal(Signals.KILL);
            }
        }
        new Termination(
                        knownProcesses,
                        new JobProcesses.Terms(killAfter, RankReports.UNKNOWN, (wait, processes) -> {}),
                        () -> false,
                        JobProcesses.Pace.PATIENT)
                .run(() -> census().members());
    }

    /** The agent may have been killed before it could pass on the command's pid. */
    private void findStartingCommand() {
        String value = knownProcesses.startingCommand();
        if (value != null) {
            new ProcessTable()
                    .find(process -> Proc.read(process.pid(), "environ").contains("=" + value + "\0")).stream()
                            .min(OLDEST_FIRST)
                            .ifPresent(command -> knownProcesses.noteCommand(command, command.arguments()));
        }
    }

    private ProcessCensus census() {
        ProcessTable table = new ProcessTable();
        List<Proc> all = table.withDescendants(table.find(this::isOfCommand));
        return new ProcessCensus(
                knownProcesses, all.stream().sorted(OLDEST_FIRST).toList());
    }

    /** The orphans now have the same parent as everybody else's, but the hook's folder is still among their variables. */
    private boolean isOfCommand(Proc process) {
        return knownProcesses.isCommand(process)
                || knownProcesses.isMember(process)
                || (knownProcesses.sharesGroup(process)
                        && (knownProcesses.isForkOfMember(process)
                                || Proc.read(process.pid(), "environ").contains(folder)));
    }
}
