package dev.muster.internal.core.store.simulation;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** What one seed's jobs are like. They share a release and a script, as the attempts of one user do. */
record Plan(
        Release release,
        boolean nccl,
        boolean barrier,
        boolean collective,
        Style style,
        boolean sizeKnown,
        boolean agentFlag,
        List<Job> jobs) {

    enum Release {
        V1_9,
        V2_0,
        V2_1,
        V2_4,
        V2_14;

        boolean isBefore(Release other) {
            return compareTo(other) < 0;
        }
    }

    enum Style {
        PLAIN,
        OLD_GROUP_KEPT,
        ONE_STORE
    }

    enum Fate {
        FINISHES,
        /** One rank dies at any point. Each of the others exits, freezes or goes on. */
        CRASHES,
        /** One rank dies at any point, and a launcher ends the others. */
        IS_RESTARTED,
        FREEZES,
        REPORTS_FAILURE
    }

    /** @param falseStart whether one rank crashes before any exchange, and is replaced */
    record Job(int size, int cycles, Fate fate, boolean falseStart, boolean lateRank, boolean subgroups) {}

    static Plan draw(Random chance) {
        Release release = pick(chance, Release.values());
        boolean nccl = chance.nextBoolean();
        boolean barrier = release.isBefore(Release.V2_1) || chance.nextBoolean();
        boolean collective = (nccl && !barrier) || chance.nextInt(4) > 0;
        boolean sizeKnown = chance.nextInt(3) == 0;
        int size = 2 + chance.nextInt(5);
        List<Job> jobs = new ArrayList<>();
        for (int left = chance.nextInt(4); left >= 0; left--) {
            Fate fate = left == 0 ? Fate.FINISHES : pick(chance, Fate.values());
            if (!sizeKnown && chance.nextInt(4) == 0) {
                size = 2 + chance.nextInt(5);
            }
            jobs.add(new Job(
                    size,
                    1 + chance.nextInt(4),
                    fate,
                    chance.nextInt(6) == 0,
                    fate == Fate.FINISHES && chance.nextInt(20) == 0,
                    collective && chance.nextInt(3) == 0));
        }
        Style style = pick(chance, Style.values());
        Plan plan = new Plan(release, nccl, barrier, collective, style, sizeKnown, chance.nextBoolean(), jobs);
        return style == Style.OLD_GROUP_KEPT && !plan.reinitShowsWhileConnected() ? draw(chance) : plan;
    }

    boolean sendsPid() {
        return release == Release.V2_14;
    }

    /** Whether any rank's first step in a new group shows that it is new, while the whole old one is connected. */
    boolean restartShowsWhileConnected() {
        return sizeKnown || !nccl || (barrier && (collective || !release.isBefore(Release.V2_1)));
    }

    boolean reinitShowsWhileConnected() {
        return restartShowsWhileConnected() || sendsPid();
    }

    /** What goes before the keys of a group. */
    String prefix() {
        if (style == Style.ONE_STORE) {
            return "/";
        } else if (release == Release.V1_9) {
            return agentFlag ? "//worker/" : "/";
        }
        return agentFlag && release != Release.V2_14 ? "//worker/attempt_0/default_pg/" : "/default_pg/";
    }

    /** Group 0 is the default group. */
    String groupKey(int group, String name) {
        if (release == Release.V1_9) {
            return prefix() + group + "/" + name;
        }
        return prefix() + "0//" + (group == 0 ? "" : group + "//") + (nccl ? "cuda//" : "cpu//") + name;
    }

    static <T> T pick(Random chance, T[] choices) {
        return choices[chance.nextInt(choices.length)];
    }
}
