package dev.muster.internal.node.process;

import org.jspecify.annotations.Nullable;

/**
 * A live process of the job.
 *
 * @param torchrun the launcher that passes signals on to it, if one does
 */
record JobProcess(Proc process, Role role, @Nullable Proc torchrun) {
    enum Role {
        /** Or a worker of torchrun's that is yet to become one. */
        RANK(0),
        /** A launcher that passes TERM on to its workers, and waits for them. */
        TORCHRUN(0),
        /** A data loader's worker whose parent has gone, so that nobody reads what it loads. */
        ORPHANED_LOADER(0),
        /** Any other, such as the caller of mp.spawn, whose end would interrupt its ranks. */
        LAUNCHER(1),
        /** A loader or another child of multiprocessing, which a rank may need in order to save. */
        HELPER(2),
        /** No part of the job, but it must not live to meet the next attempt. */
        BYSTANDER(3);

        private final int turn;

        Role(int turn) {
            this.turn = turn;
        }

        /** A process is asked to end once all those of earlier turns have ended. */
        int turn() {
            return turn;
        }

        boolean isRankOrLauncher() {
            return this == RANK || this == TORCHRUN || this == LAUNCHER;
        }
    }
}
