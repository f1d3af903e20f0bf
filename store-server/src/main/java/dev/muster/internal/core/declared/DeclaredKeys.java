package dev.muster.internal.core.declared;

import dev.muster.internal.core.keyspace.Keyspace;
import dev.muster.internal.core.runs.FollowUp;
import dev.muster.internal.core.runs.KeyLocator;
import dev.muster.internal.core.runs.KeyUse;
import dev.muster.internal.core.runs.Mistake;
import dev.muster.internal.core.runs.Publishers;
import dev.muster.internal.core.runs.Session;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.core.torch.KeyShape;
import dev.muster.protocol.Blob;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Gives a declared connection its run's group keys, and its rendezvous's launcher and application keys. */
public final class DeclaredKeys implements KeyLocator {
    private final Directory directory;
    private final Timers timers;
    private final Consumer<FollowUp> later;

    private final DeclaredPlacement placement;

    public DeclaredKeys(Directory directory, DeclaredPlacement placement, Timers timers, Consumer<FollowUp> later) {
        this.placement = placement;
        this.timers = timers;
        this.later = later;
        this.directory = directory;
    }

    @Override
    public Keyspace locate(KeyUse use) {
        Session session = use.session();
        KeyShape shape = use.shape();
        Participant participant = participantOf(session);
        if (shape.kind() != KeyShape.Kind.FAILURE_SIGNAL) {
            session.waiting().turnTo(use.key(), shape);
        }
        Keyspace group = participant.groupKeys();
        if (shape.lifetime() == KeyShape.Lifetime.LAUNCH) {
            return directory.rendezvousOf(participant).launches().locate(use);
        } else if (shape.kind() == KeyShape.Kind.GLOO_HOST && use.action() == KeyUse.Action.SET) {
            session.setGlooHostKey(use.key());
        }
        if (participant.isPlain() && isGreeting(use)) {
            placement.greeted(participant);
        }
        if (group == null) {
            Keyspace found = forOutsider(participant, use);
            return participant.isPlain() && takesPart(use, found) ? directory.joinGroupKeys(participant) : found;
        } else if (shape.lifetime() == KeyShape.Lifetime.RUN) {
            record(participant, use);
            return group;
        } else if (isGreeting(use) && participant.applicationKeys() == null) {
            // A rank that initialises again ahead of its host must not tie the new run to the old host's keys.
            return directory.rendezvousOf(participant).applicationKeys();
        }
        // Up to 1.13 an address is known by its name only while its group forms, but it stays the run's afterwards.
        return session.isBefore22() && group.hasValue(use.key()) ? group : directory.applicationKeysOf(participant);
    }

    /** As {@link #locate} for a read, or null if the read would settle or record anything. */
    public @Nullable Keyspace peek(KeyUse use) {
        Participant participant = participantOf(use.session());
        Keyspace group = participant.groupKeys();
        if (use.shape().lifetime() == KeyShape.Lifetime.LAUNCH) {
            return directory.rendezvousOf(participant).launches().peek(use);
        } else if (group != null && use.shape().lifetime() == KeyShape.Lifetime.RUN) {
            DeclaredRun run = use.action() == KeyUse.Action.POLL ? null : runThatRecords(participant, use);
            int rank = participant.declaration().rank();
            return run != null && run.earlyWrites().learnsFromRead(rank, use.key()) ? null : group;
        } else if (group != null && use.session().isBefore22() && group.hasValue(use.key())) {
            return group;
        }
        return group == null && areSettledFor(use.session())
                ? forOutsider(participant, use)
                : participant.applicationKeys();
    }

    /**
     * Returns the keyspace of a group key that may be lent to an agent, or null. The store never sees reads of a lent
     * copy, so a key is lent only if reading it would record no new exchange between ranks.
     */
    public @Nullable Keyspace lendable(KeyUse use) {
        Participant rank = participantOf(use.session());
        DeclaredRun run = directory.run(rank.run());
        return run != null && run.hasExchanged(rank.declaration().rank()) ? peek(use) : null;
    }

    /** Whether it has been decided which application keys the connection has. */
    public boolean areSettledFor(Session session) {
        return participantOf(session).applicationKeys() != null;
    }

    @Override
    public void awaited(KeyUse use) {
        if (use.shape().lifetime() == KeyShape.Lifetime.RUN) {
            Participant participant = participantOf(use.session());
            DeclaredRun run = runThatRecords(participant, use);
            if (run != null) {
                run.earlyWrites().read(participant.declaration().rank(), use.key());
            }
        }
    }

    @Override
    public void publishing(KeyUse use, Blob value) {
        Participant rank = participantOf(use.session());
        DeclaredRun run = directory.run(rank.run());
        if (run == null) {
            return;
        }
        Mistake mistake = run.publishers()
                .note(new Publishers.Publication(
                        run.number(),
                        use,
                        value,
                        rank.declaration().rank(),
                        rank.worker(),
                        run.keys().isPresent(use.key()),
                        timers.nowMillis()));
        if (mistake != null) {
            later.accept(new FollowUp.Noted(mistake));
        }
    }

    @Override
    public void launcherWrote(KeyUse use) {
        directory.rendezvousOf(participantOf(use.session())).launches().wrote(use);
    }

    @Override
    public boolean isHeld(List<KeyUse> uses) {
        return false;
    }

    @Override
    public List<Keyspace> visibleTo(Session session) {
        Participant participant = participantOf(session);
        List<Keyspace> visible =
                new ArrayList<>(directory.rendezvousOf(participant).launches().visibleTo(session));
        visible.add(directory.applicationKeysOf(participant));
        Keyspace group = participant.groupKeys() != null ? participant.groupKeys() : newestGroupKeys(participant);
        if (group != null && !visible.contains(group)) {
            visible.add(group);
        }
        return visible;
    }

    /**
     * Locates a key for a participant that is in no group. It has one keyspace, as on PyTorch's own store, and can
     * also read what the newest run has published.
     */
    private Keyspace forOutsider(Participant participant, KeyUse use) {
        Keyspace own = directory.applicationKeysOf(participant);
        Keyspace newest = use.isWrite() || own.isPresent(use.key()) ? null : newestGroupKeys(participant);
        return newest != null && newest.isPresent(use.key()) ? newest : own;
    }

    /** A monitor only reads what a group has published. A rank publishes, or waits for its peers. */
    private static boolean takesPart(KeyUse use, Keyspace found) {
        return use.shape().lifetime() == KeyShape.Lifetime.RUN
                && (use.isWrite() || (use.action() == KeyUse.Action.WAIT && !found.isPresent(use.key())));
    }

    private @Nullable Keyspace newestGroupKeys(Participant participant) {
        List<DeclaredRun> runs = directory.rendezvousOf(participant).runs();
        return runs.isEmpty() ? null : runs.get(runs.size() - 1).keys();
    }

    private void record(Participant rank, KeyUse use) {
        DeclaredRun run = runThatRecords(rank, use);
        if (run == null) {
            return;
        }
        int seat = rank.declaration().rank();
        if (use.action() == KeyUse.Action.COUNT) {
            run.counted(seat);
        } else if (use.isWrite()) {
            run.earlyWrites().wrote(seat, use.key());
        } else if (use.action() == KeyUse.Action.FETCH && run.keys().isPresent(use.key())) {
            run.earlyWrites().read(seat, use.key());
        }
    }

    private @Nullable DeclaredRun runThatRecords(Participant rank, KeyUse use) {
        return use.shape().kind() == KeyShape.Kind.FAILURE_SIGNAL ? null : directory.run(rank.run());
    }

    /** PyTorch's client adds itself to the count of workers as it connects. */
    private static boolean isGreeting(KeyUse use) {
        return use.shape().kind() == KeyShape.Kind.WORKER_COUNT && use.action() == KeyUse.Action.COUNT;
    }

    private Participant participantOf(Session session) {
        return Objects.requireNonNull(directory.find(session), "the connection has no declaration");
    }
}
