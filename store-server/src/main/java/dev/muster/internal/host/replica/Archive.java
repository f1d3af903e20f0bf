package dev.muster.internal.host.replica;

import dev.muster.internal.core.declared.Roster;
import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.runs.RunSummary;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.core.store.EndedRun;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FrameCodec;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * The replicated history, and the runs that have ended but are not in it yet. Only the leader knows a run's findings, so
 * it words the history's entry. If it dies first, the next leader does.
 */
public final class Archive {
    private static final int MOST_UNFILED = 10_000;
    private static final int MOST_RECENT = 4096;

    private final History history;
    private final Map<String, EndedRun> runs = Recent.map(MOST_UNFILED);
    private final Map<String, FailedCommand> commands = Recent.map(MOST_UNFILED);
    private final Set<String> filed = Recent.set(MOST_RECENT);

    Archive(History history) {
        this.history = history;
    }

    /** The key has the time in it, as a later job may use the same name and run numbers. */
    public static String keyOf(String store, long run, long openedAtMillis) {
        return store + "/" + run + "/" + openedAtMillis;
    }

    void handUnfiledTo(JobEvents events) {
        events.inherit(List.copyOf(runs.values()), List.copyOf(commands.values()));
    }

    void ended(EndedRun ended) {
        runs.put(keyOf(ended.store(), ended.run().number(), ended.run().openedAtMillis()), ended.withoutSeats());
    }

    void ended(FailedCommand command) {
        commands.put(keyOf(command.store(), 0, command.linkedAtMillis()), command);
    }

    void remember(PastRun run, Tables tables) {
        String key = keyOf(run.job(), run.number(), run.openedAtMillis());
        runs.remove(key);
        commands.remove(key);
        tables.apply(
                new Step.Put(Tables.Table.NOTES, run.number() == 0 ? keyOf(run.job(), 0, 0) : key, Tables.ANY, null));
        if (filed.add(key + "/" + run.endedAtMillis())) {
            history.add(run::withId);
        }
    }

    void writeTo(StateWriter out) {
        out.each(history.after(0), run -> run.writeTo(out)).each(filed, out::text);
        out.each(runs.values(), ended -> {
            ended.run().writeTo(out.text(ended.store()));
            Objects.requireNonNull(ended.roster()).writeTo(out);
            out.flag(ended.cutShort());
        });
        out.each(
                commands.values(),
                command -> out.text(command.store())
                        .unicode(command.host())
                        .number(command.linkedAtMillis())
                        .number(command.endedAtMillis())
                        .bytes(FrameCodec.toBytes(command.how())));
    }

    void readFrom(StateReader in) {
        history.replaceAll(in.list(() -> PastRun.read(in)));
        filed.clear();
        runs.clear();
        commands.clear();
        in.each(() -> filed.add(in.text()));
        in.each(() -> ended(new EndedRun(in.text(), RunSummary.read(in), Roster.read(in), in.flag())));
        in.each(() -> ended(new FailedCommand(in.text(), in.unicode(), in.number(), in.number(), (Frame.CommandFailed)
                FrameCodec.fromBytes(in.bytes()))));
    }
}
