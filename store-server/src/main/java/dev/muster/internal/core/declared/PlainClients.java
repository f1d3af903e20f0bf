package dev.muster.internal.core.declared;

import dev.muster.internal.core.keyspace.Keyspace;
import java.util.LinkedHashSet;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The plain clients of one rendezvous. Nothing says which run such a client means. So while one that has used a group's
 * keys is connected, every run has those same keys, as on PyTorch's own store.
 */
final class PlainClients {
    private final Set<Participant> present = new LinkedHashSet<>();

    void add(Participant client) {
        present.add(client);
    }

    /** Called when the client is released, which stands for the end of the server that it dialled. */
    void remove(Participant client) {
        present.remove(client);
    }

    /** As PyTorch's count of workers, this only rises while the server lives. */
    long greetings() {
        return present.stream().mapToLong(Participant::greetings).sum();
    }

    @Nullable
    Keyspace sharedKeys() {
        return present.stream()
                .map(Participant::groupKeys)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }
}
