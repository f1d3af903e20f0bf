package dev.muster.internal.host.jobs;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.time.Outages;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.diagnosis.HangLength;
import dev.muster.internal.explain.positions.Position;
import dev.muster.internal.explain.positions.Survey;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.transport.Clock;
import io.netty.channel.EventLoop;
import io.netty.util.concurrent.Future;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** Tells a job's agents for how long a run has hung, from a new look at every rank. The job's loop owns it. */
final class HangChecks {
    private static final long TICK_MILLIS = 500;
    private static final long RECOVERY_MILLIS = 3000;
    private static final int MOST_WANTED = 1024;

    private final HostedJob job;
    private final EventLoop loop;
    private final Consumer<Frame> agents;
    private final BooleanSupplier lacksANode;
    private final Outages outages = new Outages(Clock.steadyMillis());
    private final Future<?> ticks;
    private final Map<Long, Frame.AskHang> wanted = Recent.map(MOST_WANTED);
    private boolean isLooking;
    /** Since when some node has not answered, and when that was last seen. */
    private long silentSinceMillis = Timers.NEVER;

    private long silentAtMillis;

    /** @param lacksANode whether a link of the job is out of touch, and may yet return */
    HangChecks(HostedJob job, EventLoop loop, Consumer<Frame> agents, BooleanSupplier lacksANode) {
        this.job = job;
        this.loop = loop;
        this.agents = agents;
        this.lacksANode = lacksANode;
        this.ticks = loop.scheduleWithFixedDelay(this::tick, TICK_MILLIS, TICK_MILLIS, TimeUnit.MILLISECONDS);
    }

    void asked(Frame.AskHang question) {
        wanted.put(question.run(), question);
        lookIfWanted();
    }

    /** Processes that an outage has held up need a moment to move again. */
    boolean wasOutLately() {
        tick();
        return outages.discount(RECOVERY_MILLIS, Clock.steadyMillis()) < RECOVERY_MILLIS;
    }

    void close() {
        ticks.cancel(false);
    }

    private void tick() {
        outages.tick(Clock.steadyMillis(), lacksANode.getAsBoolean());
    }

    private void lookIfWanted() {
        if (!isLooking && !wanted.isEmpty()) {
            isLooking = true;
            job.surveys()
                    .withStacks()
                    .thenCompose(survey -> job.view().thenAcceptAsync(view -> answer(view, survey), loop))
                    .whenCompleteAsync((done, failure) -> isLooking = false, loop);
        }
    }

    /** Its answer goes to all, so it also serves those who have asked meanwhile. */
    private void answer(StoreView view, Survey survey) {
        tick();
        long now = Clock.steadyMillis();
        Survey whole = survey.plus(job.surveys().departures(Position.Detail.NONE));
        for (Frame.AskHang question : wanted.values()) {
            long lasted = HangLength.of(view, question.run(), whole, question.stallAfterMillis());
            noteSilence(!survey.silentHosts().isEmpty(), now - lasted, now, question.giveUpAfterMillis());
            agents.accept(new Frame.Hang(question.run(), outages.discount(lasted, now)));
        }
        wanted.clear();
    }

    /**
     * An agent that does not answer may be all that holds its ranks up, and may have done so from the start of the wait.
     * Once that has lasted for {@code --give-up-after}, its node is taken for dead.
     */
    private void noteSilence(boolean isSilent, long waitBeganMillis, long nowMillis, long giveUpAfterMillis) {
        boolean wasSilent = silentSinceMillis != Timers.NEVER && silentAtMillis >= waitBeganMillis;
        silentSinceMillis = wasSilent ? silentSinceMillis : isSilent ? waitBeganMillis : Timers.NEVER;
        if ((isSilent || wasSilent) && nowMillis - silentSinceMillis <= giveUpAfterMillis) {
            outages.add(silentSinceMillis, nowMillis);
        }
        silentAtMillis = nowMillis;
        silentSinceMillis = isSilent ? silentSinceMillis : Timers.NEVER;
    }
}
