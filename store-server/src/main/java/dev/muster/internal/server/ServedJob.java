package dev.muster.internal.server;

import java.util.Collection;
import java.util.List;

/** A job under {@code muster run}, as the admin port sees it. Any thread may use it. */
public interface ServedJob {
    ServedStore store();

    Surveys surveys();

    /** Those that are in touch with this server. */
    Collection<? extends AgentEnd> links();

    /** How old a wait must be to be a finding: what the newest agent has asked for, or else the server's own. */
    long stallAfterMillis(long ofServer);

    /** The nodes that are out of touch, and may yet resume their links. */
    default List<String> absentHosts() {
        return List.of();
    }

    /** Whether every member of a cluster has it. */
    default boolean isReplicated() {
        return false;
    }
}
