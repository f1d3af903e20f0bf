package dev.muster.internal.web.http;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.cluster.ClusterException;
import dev.muster.internal.host.cluster.Member;
import dev.muster.internal.host.cluster.PeerQuestion;
import dev.muster.internal.host.jobs.HostedJob;
import dev.muster.internal.web.api.Bodies;
import dev.muster.internal.web.api.Selection;
import dev.muster.internal.web.monitor.LiveStacks;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.TimeoutException;

/** Answers {@code GET /api/v1/stores/NAME/stacks}: where the job's ranks are, or if none is left, where they were at its last failure. In a cluster the agents are the leader's, so a follower asks that. */
final class StacksRoute {
    private final Stores stores;
    private final AdminSettings settings;

    StacksRoute(Stores stores, AdminSettings settings) {
        this.stores = stores;
        this.settings = settings;
        Member member = settings.member();
        if (member != null) {
            member.answerAsLeader(PeerQuestion.STACKS, this::answerFollower);
        }
    }

    HttpAnswer answer(String name, int limit) throws ApiException, TimeoutException {
        HostedJob job = stores.job(name);
        Member member = settings.member();
        if (job == null || member == null || !job.isReplicated() || member.isLeading() || !settings.stacks()) {
            return survey(name, limit);
        }
        try {
            byte[] json = member.askLeader(
                    PeerQuestion.STACKS,
                    StateWriter.toBytes(out -> out.text(name).number(limit)));
            return HttpAnswer.of(HttpResponseStatus.OK, "application/json", out -> out.write(json));
        } catch (ClusterException e) {
            throw ClusterRoute.translate(e);
        }
    }

    private byte[] answerFollower(byte[] question) throws ClusterException {
        StateReader in = new StateReader(question);
        ByteArrayOutputStream json = new ByteArrayOutputStream();
        try {
            survey(in.text(), in.integer()).body().writeTo(json);
            return json.toByteArray();
        } catch (ApiException e) {
            throw ClusterException.refused(e.explanation());
        } catch (IOException | TimeoutException e) {
            throw ClusterException.unavailable("The leader's store did not answer in time.");
        }
    }

    private HttpAnswer survey(String name, int limit) throws ApiException, TimeoutException {
        HostedJob job = stores.job(name);
        PastRun failed = settings
                .history()
                .find(new History.Filter(name, "failed", null, null, 0, Long.MAX_VALUE), History.MOST_RUNS)
                .stream()
                .filter(run -> !run.stacks().isEmpty())
                .findFirst()
                .orElse(null);
        if (job == null && failed == null) {
            throw stores.find(name) == null
                    ? Routes.noStore(name)
                    : new ApiException(
                            HttpResponseStatus.CONFLICT,
                            "no-stacks",
                            "Job " + ApiException.quote(name)
                                    + " has no stacks, as its workers are not under `muster run`.");
        } else if (!settings.stacks()) {
            throw new ApiException(
                    HttpResponseStatus.CONFLICT, "no-stacks", "This server was started with --stacks off.");
        }
        Bodies.Stacks present = job == null ? null : present(job, limit);
        return HttpAnswer.json(
                HttpResponseStatus.OK,
                failed != null && (present == null || present.stacks().isEmpty())
                        ? Bodies.Stacks.of(failed, Selection.upTo(limit))
                        : Objects.requireNonNull(present));
    }

    private static Bodies.Stacks present(HostedJob job, int limit) throws TimeoutException {
        LiveStacks seen = LiveStacks.of(job);
        return Bodies.Stacks.of(job.name(), seen.atMillis(), seen.stacks(), Selection.upTo(limit));
    }
}
