package dev.muster.internal.node.hook;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.positions.Contexts;
import dev.muster.internal.net.link.Link;
import dev.muster.internal.node.common.Endpoint;
import dev.muster.internal.node.common.JsonFields;
import dev.muster.internal.node.process.Supervisor;
import dev.muster.internal.node.rendezvous.StoreRequest;
import dev.muster.internal.node.watch.Identity;
import dev.muster.internal.node.watch.Sample;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What a hook says to its agent. The hook's {@code messages} module has the same types, and docs/internals/hook.md their fields. */
sealed interface HookMessage {
    /** Its connection stays open for as long as the process lives. */
    record Hold() implements HookMessage {}

    record Forked(Identity identity) implements HookMessage {}

    record Declare(StoreRequest request) implements HookMessage {}

    /** The times are PyTorch's own, and negative if it has none. */
    record Await(int id, long connectMillis, long gatherMillis, boolean goesOn, boolean isWatched)
            implements HookMessage {}

    /** The id is negative unless it is in a declaration's group. */
    record Sampled(int id, Identity identity, Sample sample) implements HookMessage {}

    /** A line on the connection of a {@link Hold}, which only a crash writes. */
    record Crashed(String line) implements HookMessage {}

    record Gpus(int id, int localRank, List<Contexts.Gpu> gpus) implements HookMessage {}

    record Failed(int id, String error, boolean timedOut) implements HookMessage {}

    record Destroyed(int id, String error, LastLook last) implements HookMessage {}

    /** Its reply shows that the ports of stores which have been closed are free. */
    record Settle() implements HookMessage {}

    /**
     * The process is about to end.
     *
     * @param isFinal whether nothing of it runs on after this
     * @param isStatusUnknown whether it leaves by a SystemExit that the hook has not seen
     */
    record Exiting(String error, boolean isFinal, boolean isStatusUnknown, Identity identity, LastLook last)
            implements HookMessage {}

    record Restart() implements HookMessage {}

    /** The address that a launcher hands its workers is null if it only asks whether it is on Muster. */
    record Workers(@Nullable Endpoint handed, String runId) implements HookMessage {}

    record InTouch() implements HookMessage {}

    record Started(List<Long> pids) implements HookMessage {}

    record Stopping(List<Long> pids) implements HookMessage {}

    record Killing(List<Long> pids) implements HookMessage {}

    record Reaped(long pid, Supervisor.Exit exit) implements HookMessage {}

    record Dismissing(List<Long> pids) implements HookMessage {}

    record CallEnded(String call, int index) implements HookMessage {}

    record Say(String line) implements HookMessage {}

    /** The last counts of a process that leaves this declaration's group, and the place of any error. The id is negative if it was in none. */
    record LastLook(int id, Sample sample) {}

    /** Throws a {@link RuntimeException} if the fields are not the hook's. */
    static HookMessage of(JsonFields fields) {
        int id = fields.number("id");
        String error = fields.text("error");
        return switch (fields.text("request")) {
            case "hold" -> new Hold();
            case "forked" -> new Forked(Identity.of(fields));
            case "declare" -> new Declare(new StoreRequest(fields));
            case "await" ->
                new Await(
                        id,
                        Long.parseLong(fields.text("connect_millis")),
                        Long.parseLong(fields.text("gather_millis")),
                        fields.flag("goes_on"),
                        fields.flag("is_watched"));
            case "position" -> new Sampled(fields.number("watched"), Identity.of(fields), Sample.of(fields));
            case "gpus" -> new Gpus(id, fields.number("local_rank"), gpusIn(fields));
            case "failed" -> new Failed(id, error, fields.flag("timed_out"));
            case "destroyed" -> new Destroyed(id, error, lastLookIn(fields));
            case "settle" -> new Settle();
            case "exit" ->
                new Exiting(
                        error,
                        fields.flag("final"),
                        fields.flag("status_unknown"),
                        Identity.of(fields),
                        lastLookIn(fields));
            case "restart" -> new Restart();
            case "workers" ->
                new Workers(
                        fields.has("host") ? new Endpoint(fields.text("host"), fields.number("port")) : null,
                        fields.text("run_id"));
            case "in_touch" -> new InTouch();
            case "started" -> new Started(pidsIn(fields));
            case "stopping" -> new Stopping(pidsIn(fields));
            case "killing" -> new Killing(pidsIn(fields));
            case "reaped" -> new Reaped(fields.number("child"), exitOf(fields.number("code")));
            case "dismissing" -> new Dismissing(pidsIn(fields));
            case "call_ended" -> new CallEnded(StoreRequest.callIn(fields), fields.number("call_index"));
            case "say" -> new Say(Text.cut(fields.text("line"), Link.MOST_ERROR_CHARS));
            default -> throw new IllegalArgumentException("the hook has no such message");
        };
    }

    private static LastLook lastLookIn(JsonFields fields) {
        return new LastLook(fields.number("watched"), Sample.of(fields));
    }

    /** Python gives a signal as its negative. */
    private static Supervisor.Exit exitOf(int code) {
        return code < 0 ? Supervisor.Exit.ofSignal(-code) : new Supervisor.Exit(code, 0);
    }

    private static List<Contexts.Gpu> gpusIn(JsonFields fields) {
        List<String> indexes = fields.list("indexes");
        return IntStream.range(0, Math.min(indexes.size(), Contexts.MOST_GPUS))
                .mapToObj(i -> new Contexts.Gpu(
                        Integer.parseInt(indexes.get(i)), fields.list("uuids").get(i)))
                .toList();
    }

    private static List<Long> pidsIn(JsonFields fields) {
        return fields.list("pids").stream().map(Long::valueOf).toList();
    }
}
