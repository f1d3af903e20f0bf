package dev.muster.internal.node.process;

import java.util.List;

/** What the ranks have told the agent. Its methods may block. */
public interface RankReports {
    RankReports UNKNOWN = new RankReports() {
        @Override
        public List<Long> pids() {
            return List.of();
        }

        @Override
        public boolean waitsForLostPeer(long pid) {
            return false;
        }

        @Override
        public boolean isStuck(long pid) {
            return false;
        }
    };

    List<Long> pids();

    boolean waitsForLostPeer(long pid);

    /** Whether it waits for its peers at this moment, or is still where it hung. */
    boolean isStuck(long pid);
}
