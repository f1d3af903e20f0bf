package dev.muster.internal.node.link;

import dev.muster.internal.core.declared.Declaration.Address;

/** Where a rendezvous is kept. */
public record Place(JobId job, Address address) {
    public boolean isIn(Home.Kind kind) {
        return job.home().kind() == kind;
    }
}
