package dev.muster.internal.core.runs;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.protocol.Blob;
import java.util.List;

/** Finds the keyspace that a key lives in for one connection: by inference from the wire, or by what was declared. */
public interface KeyLocator {
    /** Applies the rules to this use of the key, and returns where the key then lives. It may fence the connection. */
    Keyspace locate(KeyUse use);

    /** A wait that named this key has been answered. */
    default void awaited(KeyUse use) {}

    /** An address or id of a group is about to be set. It has just been located. */
    void publishing(KeyUse use, Blob value);

    /** A launcher's key has been through a compare-and-set. */
    void launcherWrote(KeyUse use);

    /** Whether a rule holds back the reply to this wait, which has just been located. */
    boolean isHeld(List<KeyUse> uses);

    /** The keyspaces whose keys the connection counts and lists. */
    List<Keyspace> visibleTo(Session session);
}
