package dev.muster.internal.node;

import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.causes.Verdict;
import dev.muster.internal.explain.history.HistoryFolder;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.net.transport.Clock;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.rendezvous.Node;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Saves the runs that a command has served: a draft while it runs, and the whole record at its end. It has a thread of its
 * own, as a home folder on a network disk that hangs must hold up nothing else.
 */
final class HistorySaver {
    private static final long LOOK_SECONDS = 5;
    private static final long FINISH_MILLIS = 10_000;

    /** Enough of a run to tell that the draft is out of date. The times of one that is under way change at every look. */
    private record Gist(long id, String outcome, int peakMembers, int findings, boolean hasEnded, int stacks) {
        static Gist of(PastRun run) {
            return new Gist(
                    run.id(),
                    run.outcome(),
                    run.peakMembers(),
                    run.findings().size(),
                    run.ending() != null,
                    run.stacks().size());
        }
    }

    private final HistoryFolder folder;
    private final Node node;
    private final Owner owner;
    private final AgentLoop agent;
    private final Console console;
    private final long startedAtMillis = Clock.nowMillis();
    private final CountDownLatch commandEnded = new CountDownLatch(1);
    private final Thread thread = new Thread(this::run, "history");
    private @Nullable Path draft;
    private List<Gist> drafted = List.of();
    private long draftedAtMillis;

    private HistorySaver(HistoryFolder folder, Node node, Owner owner, AgentLoop agent, Console console) {
        this.folder = folder;
        this.node = node;
        this.owner = owner;
        this.agent = agent;
        this.console = console;
    }

    static HistorySaver start(HistoryFolder folder, Node node, Owner owner, AgentLoop agent, Console console) {
        HistorySaver saver = new HistorySaver(folder, node, owner, agent, console);
        saver.thread.setDaemon(true);
        try {
            saver.thread.start();
        } catch (OutOfMemoryError noThreadLeft) {
            saver.warn("no thread can be started");
        }
        return saver;
    }

    void finish() throws InterruptedException {
        commandEnded.countDown();
        thread.join(FINISH_MILLIS);
    }

    private void run() {
        try {
            while (!commandEnded.await(LOOK_SECONDS, TimeUnit.SECONDS)) {
                renewDraft();
            }
            List<PastRun> runs = agent.servedRuns();
            // First, as on a full disk it would stay, and say that the command was killed. It also makes room.
            if (draft != null) {
                Files.deleteIfExists(draft);
            }
            folder.save(runs, node.commandId(), Clock.nowMillis());
            for (Map.Entry<String, List<PastRun>> lost : agent.runsOfLostNodes().entrySet()) {
                folder.saveInPlaceOf(lost.getKey(), lost.getValue(), Clock.nowMillis());
            }
        } catch (IOException e) {
            warn(HistoryFolder.reason(e));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void renewDraft() {
        List<PastRun> runs = new ArrayList<>(agent.servedRunsSoFar());
        if (runs.stream().allMatch(run -> run.ending() != null) && !agent.isServedByAPeer()) {
            runs.add(outsideItsRuns(runs));
        }
        List<Gist> gist = runs.stream().map(Gist::of).toList();
        long now = Clock.nowMillis();
        if (gist.equals(drafted) && (runs.isEmpty() || now - draftedAtMillis < HistoryFolder.RENEW_DRAFT_MILLIS)) {
            return;
        }
        drafted = gist;
        draftedAtMillis = now;
        try {
            draft = folder.saveDraft(runs, node.commandId(), startedAtMillis);
        } catch (IOException e) {
            warn(HistoryFolder.reason(e));
        }
    }

    /** A command may also be killed before its first init, between two attempts, or during its last save. */
    private PastRun outsideItsRuns(List<PastRun> ended) {
        return new PastRun(
                ended.stream().mapToLong(PastRun::id).max().orElse(0) + 1,
                agent.jobName(),
                0,
                true,
                "",
                null,
                null,
                0,
                EndedRun.UNKNOWN,
                ended.stream().mapToLong(PastRun::endedAtMillis).max().orElse(startedAtMillis),
                null,
                Clock.nowMillis(),
                null,
                null,
                Verdict.ofUnrecordedEnd(node.host(), null, List.of()).cause(),
                List.of(),
                false,
                List.of(),
                owner.user(),
                owner.jobName(),
                List.of(Text.printable(node.host())));
    }

    private void warn(String reason) {
        // Many containers have no home to write to.
        if (folder.isChosen()) {
            console.sayOnce("cannot write to --history-dir " + folder.path() + ": " + reason);
        }
    }
}
