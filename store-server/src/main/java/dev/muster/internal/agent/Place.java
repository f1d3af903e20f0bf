package dev.muster.internal.agent;

import dev.muster.internal.declared.Declaration.Address;

/** Where a rendezvous is kept. */
record Place(JobId job, Address address) {
    boolean isIn(Home.Kind kind) {
        return job.home().kind() == kind;
    }
}
