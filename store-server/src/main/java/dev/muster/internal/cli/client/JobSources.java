package dev.muster.internal.cli.client;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.node.common.JobListing;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/**
 * Whom to ask about jobs. With an address, that is one server. Without, it is the server at the usual address if there is
 * one, and each of this user's {@code muster run} commands on this host, or the server that it uses.
 */
public final class JobSources {
    private static final int MOST_CALLS_AT_ONCE = 16;

    /** One call, or a few. */
    public interface Question {
        /**
         * Throws with the status {@link ClientCommand#USAGE} if there is no such job.
         *
         * @param job the only one to ask about, or null for all
         */
        JsonNode ask(AdminClient admin, @Nullable String job) throws ClientException;
    }

    /**
     * What one source said.
     *
     * @param isMain whether it is of the server that was given, or the usual one */
    public record Answer(AdminClient admin, boolean isMain, JsonNode body) {}

    /**
     * What all of them said.
     *
     * @param notes a sentence for each job that is known of, and cannot be shown
     * @param failure why the main server gave no answer, or null if it did
     */
    public record Answers(
            List<Answer> all, List<String> notes, @Nullable ClientException failure) {
        /** For when there is nothing else to show. */
        public void requireAny() throws ClientException {
            if (failure != null && all.isEmpty() && notes.isEmpty()) {
                throw failure;
            }
        }

        private Answers plus(Answers more) {
            return new Answers(
                    Stream.concat(all.stream(), more.all.stream()).toList(),
                    Stream.concat(notes.stream(), more.notes.stream())
                            .distinct()
                            .toList(),
                    failure);
        }
    }

    private final AdminClient main;
    private final boolean isAddressGiven;

    public JobSources(AdminClient main, boolean isAddressGiven) {
        this.main = main;
        this.isAddressGiven = isAddressGiven;
    }

    public boolean isAddressGiven() {
        return isAddressGiven;
    }

    /** Each call looks for the commands afresh. */
    public Answers ask(@Nullable String job, Question question) {
        List<RunningCommands.Command> commands = isAddressGiven ? List.of() : RunningCommands.find();
        ExecutorService threads = Executors.newFixedThreadPool(MOST_CALLS_AT_ONCE);
        try {
            List<CompletableFuture<Answers>> others = commands.stream()
                    .map(command -> CompletableFuture.supplyAsync(() -> askCommand(command, job, question), threads))
                    .toList();
            Answers first = askMain(job, question, !commands.isEmpty());
            return others.stream().map(CompletableFuture::join).reduce(first, Answers::plus);
        } finally {
            threads.shutdownNow();
        }
    }

    private Answers askMain(@Nullable String job, Question question, boolean hasCommands) {
        try {
            return new Answers(List.of(new Answer(main, true, question.ask(main, job))), List.of(), null);
        } catch (ClientException e) {
            boolean needsContext = !isAddressGiven && !e.isLasting();
            return new Answers(List.of(), List.of(), needsContext ? nothingFound(job, hasCommands, e) : e);
        }
    }

    /** Most people who get here have no server, and have never heard of its port. */
    private ClientException nothingFound(@Nullable String job, boolean hasCommands, ClientException ofServer) {
        String lead = job == null
                ? "No job of yours is running under `muster run` on this host."
                : "No job of yours named \"" + job + "\" is running on this host.";
        return new ClientException(
                job != null && hasCommands ? ClientCommand.USAGE : ofServer.exitStatus(),
                lead
                        + " `muster history` lists those that have ended. For a job on several nodes, ask on rank 0's. No server answers at "
                        + main.server() + " either. If you use one, give --server HOST:ADMIN_PORT.");
    }

    private static Answers askCommand(RunningCommands.Command command, @Nullable String job, Question question) {
        List<Answer> answers = new ArrayList<>();
        List<String> notes = new ArrayList<>();
        // Its own port comes last, as that is not needed if its server has answered.
        for (JobListing.Entry entry : command.entries().stream()
                .sorted(Comparator.comparing(JobListing.Entry::kind).reversed())
                .toList()) {
            boolean isOwn = entry.job().isEmpty();
            if ((!isOwn && job != null && !job.equals(entry.job()))
                    || (entry.kind() == JobListing.Kind.OWN_WITH_SERVER && !answers.isEmpty())) {
                continue;
            } else if (entry.kind() == JobListing.Kind.PEER) {
                if (!command.showsOnAServer(entry.job())) {
                    notes.add(Text.printable(
                            "Job " + entry.job() + " has ranks here, and is served by the `muster run` on "
                                    + entry.address() + ". Run this command there."));
                }
                continue;
            }
            try {
                AdminClient admin = ClientCredentials.of(entry.security())
                        .clientOf(ServerAddress.choose(entry.address(), Map.of()), true);
                answers.add(new Answer(admin, false, question.ask(admin, isOwn ? job : entry.job())));
            } catch (ClientException e) {
                if (e.exitStatus() != ClientCommand.USAGE
                        && ProcessHandle.of(command.pid()).isPresent()) {
                    notes.add(
                            isOwn
                                    ? "The `muster run` with pid " + command.pid()
                                            + " does not answer. It may be stopped or frozen."
                                    : Text.printable("The server of job " + entry.job() + " does not show it: ")
                                            + e.explanation());
                }
            }
        }
        return new Answers(answers, notes, null);
    }
}
