package dev.muster.it.cluster;

import dev.muster.it.support.Child;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lan;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Random;

/** What may befall a cluster and its agents. Each fault returns what ends it, but leaves dead members to its caller. */
final class Faults {
    enum Kind {
        ONE_WAY_PARTITION,
        TWO_WAY_PARTITION,
        RESET,
        FROZEN_MEMBER,
        FROZEN_AGENT,
        KILL_WHILE_WRITING_A_SNAPSHOT,
        KILL_WHILE_RECEIVING_A_SNAPSHOT,
        POWER_CUT,
        FULL_DISK,
        SKEWED_CLOCK;

        /** It waits for the jobs to write, so it cannot follow a fault that holds them up. */
        boolean needsProgress() {
            return this == KILL_WHILE_WRITING_A_SNAPSHOT || this == KILL_WHILE_RECEIVING_A_SNAPSHOT;
        }
    }

    interface Remedy {
        void apply() throws IOException;
    }

    private final Lan lan;
    private final Members members;
    private final List<Host> agentHosts;
    private final BusyJobs jobs;
    private final Random chance;

    Faults(Lan lan, Members members, List<Host> agentHosts, BusyJobs jobs, Random chance) {
        this.lan = lan;
        this.members = members;
        this.agentHosts = agentHosts;
        this.jobs = jobs;
        this.chance = chance;
    }

    Remedy cause(Kind kind, Member victim) throws IOException {
        return switch (kind) {
            case ONE_WAY_PARTITION -> {
                Host one = agentOr(victim);
                boolean isDeaf = chance.nextBoolean();
                membersBeside(one).forEach(other -> lan.drop(isDeaf ? other : one, isDeaf ? one : other));
                yield () -> lan.mend(one, membersBeside(one));
            }
            case TWO_WAY_PARTITION -> {
                Host one = agentOr(victim);
                lan.cut(one, membersBeside(one));
                yield () -> lan.mend(one, membersBeside(one));
            }
            case RESET -> {
                Host one = agentOr(victim);
                lan.reject(one, membersBeside(one));
                yield () -> lan.admit(one);
            }
            case FROZEN_MEMBER -> freeze(victim);
            case FROZEN_AGENT -> {
                Child agent = jobs.agent(chance.nextInt(agentHosts.size()));
                agent.signal("STOP");
                yield () -> agent.signal("CONT");
            }
            case KILL_WHILE_WRITING_A_SNAPSHOT -> {
                victim.killWhen("it writes a snapshot", new FolderFiles(victim.folder())::isWritingASnapshot);
                yield () -> {};
            }
            case KILL_WHILE_RECEIVING_A_SNAPSHOT -> {
                members.killWhileItReceivesASnapshot(victim);
                yield () -> {};
            }
            case POWER_CUT -> cutPower(chance.nextInt(3) == 0 ? members.all() : List.of(victim));
            case FULL_DISK -> {
                victim.volume().fill();
                yield victim.volume()::makeRoom;
            }
            case SKEWED_CLOCK -> {
                victim.skewClock(Duration.ofMinutes(chance.nextInt(21) - 10L));
                yield cutPower(List.of(victim));
            }
        };
    }

    private static Remedy freeze(Member victim) {
        if (!victim.isRunning()) {
            return () -> {};
        }
        victim.freeze();
        return () -> {
            if (victim.muster().process().isAlive()) {
                victim.thaw();
            }
        };
    }

    private Remedy cutPower(List<Member> victims) {
        List<Member> live = victims.stream()
                .filter(victim -> victim.muster().process().isAlive())
                .toList();
        live.forEach(Member::kill);
        return () -> {
            for (Member victim : live) {
                // A torn write needs room, as the one that it stands for did.
                victim.volume().makeRoom();
                new FolderFiles(victim.folder()).tearNextWrite(chance);
            }
        };
    }

    private Host agentOr(Member victim) {
        return chance.nextBoolean() ? agentHosts.get(chance.nextInt(agentHosts.size())) : victim.host();
    }

    /** The agents stay in touch with each other, as a job whose ranks are cut apart is not healthy. */
    private List<Host> membersBeside(Host one) {
        return members.all().stream()
                .map(Member::host)
                .filter(host -> !host.equals(one))
                .toList();
    }
}
