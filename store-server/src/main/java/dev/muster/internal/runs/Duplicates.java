package dev.muster.internal.runs;

/** Notes, in the newer run, the ranks that two live processes have claimed. */
final class Duplicates {
    private static final int MOST_DUPLICATES = 64;

    private Duplicates() {}

    /** An address set again is a restart if the group had formed, and a duplicate if it had not. */
    static void addIfUnformed(Run from, Run to, Session second, String key, int rank, long nowMillis) {
        boolean unformed = from.metAtMillis == null
                || from.members.stream()
                        .flatMap(member -> member.sessions.stream())
                        .anyMatch(session -> session.blockage.isParked()
                                && session.blockage.shape().isGloo()
                                && session.blockage.shape().isWorld());
        if (unformed && from.formedAtMillis == null) {
            add(from, to, second, key, rank, nowMillis);
        }
    }

    static void add(Run from, Run to, Session second, String key, int rank, long nowMillis) {
        Member first = from.publications.writerOf(key);
        boolean sameProcess = first != null && first.process.isKnown() && first.process.equals(second.process);
        if (first != null
                && first.isPresent()
                && !sameProcess
                && to.duplicates.size() < MOST_DUPLICATES
                && to.duplicates.stream().noneMatch(known -> known.rank() == rank)) {
            Worker claimant = new Worker(second.process.address(), second.port, second.process.pid(), rank);
            to.duplicates.add(new StoreView.Duplicate(rank, first.worker(), claimant, nowMillis));
        }
    }
}
