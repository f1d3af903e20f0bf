package dev.muster.internal.host.replica;

import dev.muster.internal.net.link.Frame;

/** A {@code muster run} whose command has failed, though none of its runs did. */
public record FailedCommand(
        String store, String host, long linkedAtMillis, long endedAtMillis, Frame.CommandFailed how) {}
