package dev.muster.internal.host.jobs;

import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.positions.Contexts;
import dev.muster.internal.explain.positions.GpuUse;
import dev.muster.internal.explain.positions.Outsider;
import dev.muster.internal.explain.positions.Position;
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
 * Asks a job's agents where their ranks are: while one of them reports a stall, when a run fails, and when a user wants the stacks. It
 * works on the loop of the job's store. Any thread may call the public methods, but those that take a link.
 */
public final class Surveys {
    /** An agent that takes longer is left out. */
    private static final long PATIENCE_MILLIS = 2000;

    /** A large job that hangs for long is asked less often: 10,000 ranks every 10 s. */
    private static final long MILLIS_OF_REST_PER_RANK = 1;

    /** So is a stall that goes on, as an idle job's may for days: after a tenth of its age, up to this. */
    private static final long LONGEST_REST_MILLIS = 15_000;

    private final EventLoop loop;
    private final LongSupplier clock;
    private final SpareMemory spare;
    private final Departures departures;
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
    private long changedAtMillis;
    private boolean isWanted;
    private volatile boolean hasLinks;
    private volatile Survey latest = Survey.NONE;

    public Surveys(EventLoop loop, LongSupplier clock, SpareMemory spare) {
        this.clock = clock;
        this.loop = loop;
        this.spare = spare;
        this.departures = new Departures(spare);
        this.contexts = new RankNotes<>(spare, Contexts::bytes);
    }

    /**
     * Empty unless a rank has stalled. If one has, this also starts the next survey.
     *
     * @param isWantedAnyway whether to look even if none has, as while ranks wait for their peers to come
     */
    Survey ofStall(Position.Detail detail, boolean isWantedAnyway) {
        later(() -> {
            if (isWanted != isWantedAnyway) {
                isWanted = isWantedAnyway;
                changed();
            }
            if (isStalled() && round == null && clock.getAsLong() >= restUntilMillis) {
                begin(detail);
            }
        });
        return latest;
    }

    /** The ranks that have left are in no survey. */
    public Survey departures(Position.Detail detail) {
        return departures.all().in(detail);
    }

    public CompletableFuture<Survey> withStacks() {
        if (!hasLinks) {
            return CompletableFuture.completedFuture(Survey.NONE);
        }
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

    /** Drops what is known of the runs that the view shows to be over, unless they are still needed. */
    void forgetEnded(StoreView view, LongPredicate isNeeded) {
        Set<Long> live = view.runs().stream().map(StoreView.Run::number).collect(Collectors.toSet());
        long newest = Stream.concat(view.runs().stream(), view.history().stream())
                .mapToLong(StoreView.Run::number)
                .max()
                .orElse(0);
        forget(run -> run <= newest && !live.contains(run) && !isNeeded.test(run));
    }

    public void joined(HostedLink link) {
        if (links.isEmpty()) {
            departures.forgetOutsiders();
        }
        links.add(link);
        hasLinks = true;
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
                departures.add(position, clock.getAsLong());
            } else if (round != null) {
                round.located(link, position);
            }
        } else if (frame instanceof Frame.Outside outside) {
            Outsider outsider = outside.outsider().on(link.agentsHost());
            if (outsider.fate() != null) {
                departures.add(outsider, clock.getAsLong());
            } else if (round != null) {
                round.located(link, outsider);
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
        hasLinks = !links.isEmpty();
        setStalled(link, false);
        answered(link);
    }

    /** The job is gone. */
    void close() {
        forget(run -> true);
        keep(null);
    }

    private void forget(LongPredicate runs) {
        departures.forget(runs);
        contexts.forget(runs);
    }

    private void setStalled(HostedLink link, boolean hasStalled) {
        if (hasStalled) {
            stalled.add(link);
            changed();
        } else if (stalled.remove(link)) {
            changed();
        }
    }

    private boolean isStalled() {
        return isWanted || !stalled.isEmpty();
    }

    /** What was seen before some ranks stopped or moved on no longer holds. */
    private void changed() {
        changedAtMillis = clock.getAsLong();
        restUntilMillis = 0;
        if (!isStalled()) {
            keep(null);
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
        for (HostedLink link : List.copyOf(links)) {
            if (owing.add(link)) {
                next.probe(link);
            } else {
                next.skip(link);
            }
        }
        deadline = loop.schedule(() -> finish(next), PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
        proceed();
    }

    private void finish(SurveyRound done) {
        round = null;
        Objects.requireNonNull(deadline).cancel(false);

        Survey survey = done.survey();
        awaitRound.forEach(answer -> answer.complete(survey));
        if (awaitRound.isEmpty() && isStalled()) {
            keep(done);
            restUntilMillis = clock.getAsLong()
                    + Math.max(
                            survey.ranks().size() * MILLIS_OF_REST_PER_RANK,
                            Math.min(LONGEST_REST_MILLIS, (clock.getAsLong() - changedAtMillis) / 10));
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
