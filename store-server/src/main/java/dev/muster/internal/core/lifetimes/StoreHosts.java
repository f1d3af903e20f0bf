package dev.muster.internal.core.lifetimes;

import static dev.muster.internal.core.torch.KeyShape.DEFAULT_PREFIX;

import dev.muster.internal.core.runs.Member;
import dev.muster.internal.core.runs.ProcessId;
import dev.muster.internal.core.runs.Run;
import dev.muster.internal.core.runs.Runs;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.runs.Session.Trait;
import dev.muster.internal.core.runs.Sessions;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Who may be hosting PyTorch's own store in the present job: rank 0, or a driver that never joins. That store
 * would live as long as either, so the job does too.
 */
final class StoreHosts {
    private final Sessions sessions;
    private final Runs runs;
    /** The connections with which rank 0 has formed. It may keep those of earlier runs. */
    private final Set<Long> ofRankZero = new LinkedHashSet<>();
    /** Connections that may belong to a driver. Each is removed once it is found not to. */
    private final Set<Long> candidates = new LinkedHashSet<>();
    /** Processes whose member has left while other connections stay; without pids, the addresses of all members. */
    private final Set<ProcessId> memberProcesses = new LinkedHashSet<>();

    private @Nullable Worker rankZero;
    private long ledRun;
    private long firstSession;
    private long newestSessionWhenRankZeroLeft;

    StoreHosts(Sessions sessions, Runs runs) {
        this.sessions = sessions;
        this.runs = runs;
    }

    /** Null until a member has shown that rank. */
    @Nullable
    Worker rankZero() {
        return rankZero;
    }

    /** The id of the newest run that rank 0 has led. */
    long ledRun() {
        return ledRun;
    }

    /** The first to connect, before any group or launcher has used the job's keys, may be a driver even while it is silent. */
    void connected(Session session, boolean jobIsUnused) {
        if (jobIsUnused && firstSession == Member.NOBODY) {
            firstSession = session.id();
            candidates.add(session.id());
        }
    }

    void spoke(Session session) {
        candidates.add(session.id());
    }

    /** Call it while the connection is still a member's, but no longer among the store's. */
    void left(Session session) {
        candidates.remove(session.id());
        firstSession = session.id() == firstSession ? Member.NOBODY : firstSession;
        if (ofRankZero.remove(session.id())
                || (rankZero != null
                        && session.process().isKnown()
                        && session.process().equals(rankZero.process()))) {
            newestSessionWhenRankZeroLeft = sessions.newestId();
        }
        if (session.process().isKnown() && !sessions.isConnected(session.process())) {
            memberProcesses.remove(session.process());
        } else if (session.hasFormed()) {
            memberProcesses.add(session.process());
        }
    }

    void formed(Member member) {
        member.sessions().forEach(candidates::remove);
        if (!member.process().isKnown()) {
            memberProcesses.add(member.process());
        }
    }

    boolean cameAfterRankZero(Session session) {
        return session.id() > newestSessionWhenRankZeroLeft;
    }

    boolean hasSilentFirst() {
        return firstSession != Member.NOBODY && !sessions.get(firstSession).has(Trait.SPOKE);
    }

    void led(Member member, Run run) {
        if (run.id() >= ledRun) {
            if (rankZero != null && !rankZero.process().equals(member.process())) {
                ofRankZero.clear();
            }
            ofRankZero.addAll(member.sessions());
            rankZero = runs.workerOf(member);
            ledRun = run.id();
        }
    }

    void forgetRankZero() {
        rankZero = null;
        ofRankZero.clear();
    }

    void forgetJob() {
        forgetRankZero();
        firstSession = Member.NOBODY;
        memberProcesses.clear();
    }

    boolean isRankZeroGone() {
        return rankZero != null && ofRankZero.isEmpty() && !sessions.isConnected(rankZero.process());
    }

    /** Whether a connection is left that could be a driver's. */
    boolean isDriverLeft() {
        for (Iterator<Long> ids = candidates.iterator(); ids.hasNext(); ) {
            Session session = sessions.get(ids.next());
            if (mayHost(session)) {
                return true;
            }
            ids.remove();
        }
        return false;
    }

    private boolean mayHost(Session session) {
        ProcessId process = session.process();
        boolean ofMember = memberProcesses.contains(process)
                || sessions.newestMemberOf(process, DEFAULT_PREFIX, Member::hasFormed) != null;
        if (session.hasFormed() || (ofMember && process.isKnown())) {
            return false;
        }
        // Whoever hosts a store is the first to connect to it. Up to 2.1 it says nothing until it needs a key.
        // Without pids, any connection from rank 0's address may be its own.
        return session.id() == firstSession
                || (rankZero != null && process.equals(rankZero.process()))
                || (!ofMember
                        && (session.isBystander()
                                || (session.member(DEFAULT_PREFIX) == null && !session.hasUsedGroupKeys())));
    }

    void writeTo(StateWriter out) {
        out.each(ofRankZero, out::number)
                .each(candidates, out::number)
                .each(memberProcesses, process -> process.writeTo(out));
        out.optional(rankZero, worker -> worker.writeTo(out))
                .number(ledRun)
                .number(firstSession)
                .number(newestSessionWhenRankZeroLeft);
    }

    void readFrom(StateReader in) {
        in.each(() -> ofRankZero.add(in.number()));
        in.each(() -> candidates.add(in.number()));
        in.each(() -> memberProcesses.add(ProcessId.read(in)));
        rankZero = in.optional(() -> Worker.read(in));
        ledRun = in.number();
        firstSession = in.number();
        newestSessionWhenRankZeroLeft = in.number();
    }
}
