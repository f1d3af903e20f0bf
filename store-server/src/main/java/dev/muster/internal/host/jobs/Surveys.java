package dev.muster.internal.host.jobs;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.positions.Contexts;
import dev.muster.internal.explain.positions.GpuUse;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.explain.positions.Survey;
import dev.muster.internal.host.shared.SpareMemory;
import dev.muster.internal.net.link.Frame;
import io.netty.channel.EventLoop;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.LongPredicate;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Asks a job's agents where their ranks are: while one of them reports a stall, and when a user wants the stacks. It
 * works on the loop of the job's store. Any thread may call the public methods, but those that take a link.
 */
public final class Surveys {
    /** An agent that takes longer is left out. */
    private static final long PATIENCE_MILLIS = 2000;

    /** A large job that hangs for long is asked less often: 10,000 ranks every 10 s. */
    private static final long MILLIS_OF_REST_PER_RANK = 1;

    private final EventLoop loop;
    private final LongSupplier clock;
    private final SpareMemory spare;
    private final RankNotes<Position> departures;
    private final RankNotes<Contexts> contexts;
    private final Set<HostedLink> links = new LinkedHashSet<>();
    private final Set<HostedLink> stalled = new HashSet<>();
    private final Set<HostedLink> owing = new HashSet<>();
    private final List<CompletableFuture<Survey>> wantStacks = new ArrayList<>();
    private List<CompletableFuture<Survey>> awaitRound = List.of();
    private @Nullable SurveyRound round;
    private @Nullable SurveyRound kept;
    private @Nullable Future<?> deadline;
    private long restUntilMillis;
    private volatile Survey latest = Survey.NONE;

    public Surveys(EventLoop loop, LongSupplier clock, SpareMemory spare) {
        this.clock = clock;
        this.loop = loop;
        this.spare = spare;
        this.departures = new RankNotes<>(spare, Position::bytes);
        this.contexts = new RankNotes<>(spare, Contexts::bytes);
    }

    /** Empty unless a rank has stalled. If one has, this also starts the next survey. */
    public Survey ofStall(Position.Detail detail) {
        later(() -> {
            if (!stalled.isEmpty() && round == null && clock.getAsLong() >= restUntilMillis) {
                begin(detail);
            }
        });
        return latest;
    }

    public CompletableFuture<Survey> withStacks() {
        CompletableFuture<Survey> answer = new CompletableFuture<>();
        later(() -> {
            wantStacks.add(answer);
            proceed();
        });
        return answer;
    }

    public GpuUse gpus() {
        return new GpuUse(contexts.all());
    }

    /** Drops what is known of the runs that the view shows to be over. */
    public void forgetEnded(StoreView view) {
        Set<Long> live = view.runs().stream().map(StoreView.Run::number).collect(Collectors.toSet());
        long newest = Stream.concat(view.runs().stream(), view.history().stream())
                .mapToLong(StoreView.Run::number)
                .max()
                .orElse(0);
        forget(run -> run <= newest && !live.contains(run));
    }

    public void joined(HostedLink link) {
        links.add(link);
    }

    /** Returns false if the frame is not about positions. */
    public boolean hear(HostedLink link, Frame frame) {
        if (frame instanceof Frame.Stall stall) {
            setStalled(link, stall.stalled());
        } else if (frame instanceof Frame.Gpus gpus) {
            contexts.put(gpus.contexts().holder(), gpus.contexts());
        } else if (frame instanceof Frame.Located located) {
            Position position = located.position();
            if (position.state() == Position.State.LEFT) {
                departures.put(new RankId(position.run(), position.rank()), position.with(Position.Code.HIDDEN));
            } else if (round != null) {
                round.located(link, position);
            }
        } else if (frame instanceof Frame.Surveyed) {
            answered(link);
        } else {
            return false;
        }
        return true;
    }

    public void left(HostedLink link) {
        links.remove(link);
        setStalled(link, false);
        answered(link);
        if (links.isEmpty()) {
            forget(run -> true);
        }
    }

    private void forget(LongPredicate runs) {
        departures.forget(runs);
        contexts.forget(runs);
    }

    private void setStalled(HostedLink link, boolean isStalled) {
        if (isStalled) {
            stalled.add(link);
        } else if (stalled.remove(link)) {
            // What was seen before these ranks moved no longer holds.
            restUntilMillis = 0;
            if (stalled.isEmpty()) {
                keep(null);
            }
        }
    }

    private void answered(HostedLink link) {
        owing.remove(link);
        if (round != null) {
            round.answered(link);
            proceed();
        }
    }

    private void proceed() {
        if (round != null && round.isComplete()) {
            finish(round);
        } else if (round == null && !wantStacks.isEmpty()) {
            awaitRound = List.copyOf(wantStacks);
            wantStacks.clear();
            begin(Position.Detail.STACK);
        }
    }

    private void begin(Position.Detail detail) {
        SurveyRound next = new SurveyRound(clock, spare, latest, detail);
        round = next;
        // Probes must not pile up on the link of a frozen agent.
        List.copyOf(links).stream().filter(owing::add).forEach(next::probe);
        deadline = loop.schedule(() -> finish(next), PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
        proceed();
    }

    private void finish(SurveyRound done) {
        round = null;
        Objects.requireNonNull(deadline).cancel(false);
        departures.all().forEach(done::add);
        Survey survey = done.survey();
        awaitRound.forEach(answer -> answer.complete(survey));
        if (awaitRound.isEmpty() && !stalled.isEmpty()) {
            keep(done);
            restUntilMillis = clock.getAsLong() + survey.ranks().size() * MILLIS_OF_REST_PER_RANK;
        } else {
            done.release();
        }
        awaitRound = List.of();
        proceed();
    }

    private void keep(@Nullable SurveyRound newest) {
        if (kept != null) {
            kept.release();
        }
        kept = newest;
        latest = newest == null ? Survey.NONE : newest.survey();
    }

    private void later(Runnable task) {
        if (!loop.isShuttingDown()) {
            loop.execute(task);
        }
    }
}
