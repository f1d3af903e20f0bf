package dev.muster.internal.host.cluster;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.host.replica.Entry;
import dev.muster.internal.host.replica.Replica;
import dev.muster.internal.net.transport.Clock;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.ratis.io.MD5Hash;
import org.apache.ratis.proto.RaftProtos;
import org.apache.ratis.protocol.Message;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.protocol.TermIndex;
import org.apache.ratis.server.storage.FileInfo;
import org.apache.ratis.server.storage.RaftStorage;
import org.apache.ratis.statemachine.SnapshotInfo;
import org.apache.ratis.statemachine.StateMachineStorage;
import org.apache.ratis.statemachine.TransactionContext;
import org.apache.ratis.statemachine.impl.BaseStateMachine;
import org.apache.ratis.statemachine.impl.SimpleStateMachineStorage;
import org.apache.ratis.statemachine.impl.SingleFileSnapshotInfo;
import org.apache.ratis.thirdparty.com.google.common.base.Throwables;
import org.apache.ratis.thirdparty.com.google.protobuf.ByteString;
import org.apache.ratis.thirdparty.com.google.protobuf.UnsafeByteOperations;
import org.apache.ratis.util.LifeCycle;
import org.apache.ratis.util.MD5FileUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Ratis's state machine. It applies entries to the replica on the replica's loop, and writes and reads its snapshots. */
final class LogApplier extends BaseStateMachine {
    private static final Logger log = LoggerFactory.getLogger(LogApplier.class);

    /** The term of an entry that is valid whichever leader commits it. */
    static final long ANY_TERM = 0;

    /** A snapshot that would leave less than this free is given up, as the log must not meet a full disk. */
    private static final long LEAST_FREE_BYTES = DiskRoom.SPARE_BYTES / 2;

    private static final long RETRY_MILLIS = 10_000;
    private static final int BUFFER_BYTES = 256 * 1024;

    /** What an entry counts for at least, as each takes time to replay and memory in Ratis's index. */
    private static final int LEAST_ENTRY_BYTES = 1024;

    /** What it needs of the member. Ratis's threads call it. */
    interface Host {
        /** On the replica's loop, after each change. */
        void applied();

        void leaderChanged();

        CompletableFuture<byte[]> answer(byte[] question);

        /** The member cannot go on. */
        void failed(Throwable cause);
    }

    private final SimpleStateMachineStorage storage = new SimpleStateMachineStorage();
    private final Replica replica;
    private final Executor loop;
    private final DataFolder folder;
    private final Host host;
    private final AtomicLong bytesSinceSnapshot = new AtomicLong();
    private volatile long snapshotBytes;
    private volatile long retryAtMillis;

    LogApplier(Replica replica, Executor loop, DataFolder folder, Host host) {
        this.folder = folder;
        this.replica = replica;
        this.loop = loop;
        this.host = host;
    }

    /** An entry that reaches the log in any other term is skipped, as other leaders may have served its agents since. */
    static Message wrap(long term, byte[] entry) {
        return Message.valueOf(UnsafeByteOperations.unsafeWrap(ByteBuffer.allocate(Long.BYTES + entry.length)
                .putLong(term)
                .put(entry)
                .array()));
    }

    static void requireKnownRules(RaftProtos.LogEntryProto logged) {
        if (logged.hasStateMachineLogEntry()) {
            Entry.requireKnownRules(
                    new StateReader(contentOf(logged).substring(Long.BYTES).newInput()).number());
        }
    }

    /** A large state is written less often, so that snapshots never cost more than the log itself. */
    boolean wantsSnapshot() {
        return bytesSinceSnapshot.get() >= Math.max(folder.room().logBytes(), snapshotBytes)
                && Clock.nowMillis() >= retryAtMillis;
    }

    long snapshotIndex() {
        SnapshotInfo latest = storage.getLatestSnapshot();
        return latest == null ? -1 : latest.getIndex();
    }

    @Override
    public void initialize(RaftServer server, RaftGroupId group, RaftStorage files) throws IOException {
        super.initialize(server, group, files);
        storage.init(files);
        getLifeCycle().startAndTransition(this::load, IOException.class);
    }

    /** A snapshot has arrived whole, and is about to take the old one's place. */
    @Override
    public synchronized void pause() {
        try {
            folder.snapshots().forceArrived();
        } catch (IOException e) {
            host.failed(e);
        }
        if (getLifeCycle().compareAndTransition(LifeCycle.State.RUNNING, LifeCycle.State.PAUSING)) {
            getLifeCycle().transition(LifeCycle.State.PAUSED);
        }
    }

    /** The leader has sent a snapshot. */
    @Override
    public synchronized void reinitialize() throws IOException {
        getLifeCycle().startAndTransition(this::load, IOException.class);
    }

    @Override
    public StateMachineStorage getStateMachineStorage() {
        return storage;
    }

    @Override
    public CompletableFuture<Message> applyTransaction(TransactionContext transaction) {
        RaftProtos.LogEntryProto logged = transaction.getLogEntry();
        ByteString content = contentOf(logged);
        long term = new StateReader(content.newInput()).number();
        if (term == ANY_TERM || term == logged.getTerm()) {
            change(() -> replica.apply(
                    logged.getIndex(),
                    Entry.fromBytes(content.substring(Long.BYTES).toByteArray())));
        }
        bytesSinceSnapshot.addAndGet(Math.max(LEAST_ENTRY_BYTES, content.size()));
        updateLastAppliedTermIndex(logged.getTerm(), logged.getIndex());
        return CompletableFuture.completedFuture(Message.EMPTY);
    }

    @Override
    public long takeSnapshot() throws IOException {
        TermIndex last = getLastAppliedTermIndex();
        if (last.getIndex() <= snapshotIndex()) {
            return snapshotIndex();
        }
        File file = storage.getSnapshotFile(last.getTerm(), last.getIndex());
        File unfinished = new File(file.getParentFile(), SnapshotFiles.UNFINISHED);
        try (FileOutputStream raw = new FileOutputStream(unfinished)) {
            OutputStream out = new BufferedOutputStream(new WhileThereIsRoom(raw), BUFFER_BYTES);
            CompletableFuture.runAsync(() -> replica.writeTo(new StateWriter(out)), loop)
                    .join();
            out.flush();
            raw.getFD().sync();
            if (!keep(unfinished, file, last, MD5FileUtil.computeMd5ForFile(unfinished))) {
                Files.deleteIfExists(unfinished.toPath());
                return snapshotIndex();
            }
        } catch (IOException | CompletionException e) {
            boolean lacksRoom = folder.isFull() || Throwables.getRootCause(e) instanceof NoRoomException;
            Files.deleteIfExists(unfinished.toPath());
            if (isBeingReplaced()) {
                return snapshotIndex();
            } else if (lacksRoom) {
                retryAtMillis = Clock.nowMillis() + RETRY_MILLIS;
                log.warn("--data-dir: there is no room for a snapshot, so the log is kept for now");
                return snapshotIndex();
            }
            host.failed(e);
            throw e;
        }
        bytesSinceSnapshot.set(0);
        return last.getIndex();
    }

    /** Returns false if it is no longer needed. {@link #pause} waits for this, so the folder stays where it is meanwhile. */
    private synchronized boolean keep(File unfinished, File file, TermIndex last, MD5Hash checksum) throws IOException {
        if (isBeingReplaced()) {
            return false;
        }
        // The checksum comes first, so that no snapshot is ever without one.
        MD5FileUtil.saveMD5File(file, checksum);
        Files.move(unfinished.toPath(), file.toPath(), StandardCopyOption.ATOMIC_MOVE);
        // Ratis is about to purge the log entries that this snapshot covers.
        Disk.force(file.getParentFile().toPath());
        storage.updateLatestSnapshot(new SingleFileSnapshotInfo(new FileInfo(file.toPath(), checksum), last));
        snapshotBytes = file.length();
        return true;
    }

    /** Ratis moves the snapshots' folder away for the leader's snapshot, even while this member writes one of its own. */
    private boolean isBeingReplaced() {
        return getLifeCycleState() != LifeCycle.State.RUNNING;
    }

    @Override
    public CompletableFuture<Message> queryStale(Message question, long minIndex) {
        return host.answer(question.getContent().toByteArray())
                .thenApply(answer -> Message.valueOf(UnsafeByteOperations.unsafeWrap(answer)));
    }

    @Override
    public void notifyLeaderReady() {
        host.leaderChanged();
    }

    @Override
    public void notifyNotLeader(Collection<TransactionContext> pending) {
        host.leaderChanged();
    }

    @Override
    public void notifyLogFailed(Throwable cause, RaftProtos.LogEntryProto entry) {
        host.failed(cause);
    }

    private void load() throws IOException {
        SingleFileSnapshotInfo snapshot = storage.loadLatestSnapshot();
        if (snapshot != null) {
            try (InputStream in = new BufferedInputStream(
                    Files.newInputStream(snapshot.getFile().getPath()))) {
                change(() -> replica.readFrom(new StateReader(in)));
            }
            setLastAppliedTermIndex(snapshot.getTermIndex());
            snapshotBytes = Files.size(snapshot.getFile().getPath());
            bytesSinceSnapshot.set(0);
        }
    }

    /**
     * Runs a change on the replica's loop, and stops the member if it fails. Ratis would only log the failure and go
     * on to the next entry.
     */
    private void change(Runnable change) {
        try {
            CompletableFuture.runAsync(
                            () -> {
                                change.run();
                                host.applied();
                            },
                            loop)
                    .join();
        } catch (CompletionException e) {
            host.failed(Objects.requireNonNullElse(e.getCause(), e));
            throw e;
        }
    }

    private static final class NoRoomException extends IOException {}

    private final class WhileThereIsRoom extends FilterOutputStream {
        WhileThereIsRoom(OutputStream file) {
            super(file);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            if (folder.freeBytes() - length < LEAST_FREE_BYTES) {
                throw new NoRoomException();
            }
            out.write(bytes, offset, length);
        }
    }

    private static ByteString contentOf(RaftProtos.LogEntryProto logged) {
        return logged.getStateMachineLogEntry().getLogData();
    }
}
