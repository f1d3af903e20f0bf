package dev.muster.internal.runs;

import dev.muster.internal.keyspace.Keyspace;
import java.util.List;

/** Finds the keyspace that a key lives in for one connection: by inference from the wire, or by what was declared. */
public interface KeyLocator {
    /** Applies the rules to this use of the key, and returns where the key then lives. It may fence the connection. */
    Keyspace locate(KeyUse use);

    /** A wait that named this key has been answered. */
    default void awaited(KeyUse use) {}

    /** Whether a rule holds back the reply to this wait, which has just been located. */
    boolean isHeld(List<KeyUse> uses);

    /** The keyspaces whose keys the connection counts and lists. */
    List<Keyspace> visibleTo(Session session);
}
