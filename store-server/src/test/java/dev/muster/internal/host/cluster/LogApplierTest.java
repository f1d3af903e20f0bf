package dev.muster.internal.host.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.history.History;
import dev.muster.internal.host.replica.Replica;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.ratis.protocol.RaftGroupId;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.storage.RaftStorage;
import org.apache.ratis.util.SizeInBytes;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LogApplierTest {
    private final List<Throwable> failures = new ArrayList<>();
    private Runnable whileWriting = () -> {};

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aMembersOwnSnapshotGivesWayToTheLeaders(boolean arrivesFirst, @TempDir Path root) throws IOException {
        DataFolder folder = DataFolder.open(RecordedFolder.alone(root));
        Manifest manifest = Manifest.alone();
        folder.write(manifest);
        Path group = folder.raftFolder().resolve(manifest.group());
        try (RaftStorage files = RaftStorage.newBuilder()
                .setDirectory(group.toFile())
                .setOption(RaftStorage.StartupOption.FORMAT)
                .setStorageFreeSpaceMin(SizeInBytes.ZERO)
                .build()) {
            files.initialize();
            LogApplier applier = applierOf(folder, files);
            applier.notifyTermIndexUpdated(1, 5);
            assertThat(applier.takeSnapshot()).isEqualTo(5);
            applier.notifyTermIndexUpdated(1, 9);

            Runnable moveAside = () -> {
                applier.pause();
                try {
                    Files.move(group.resolve("sm"), group.resolve("sm.tmp"));
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            };
            if (arrivesFirst) {
                moveAside.run();
            } else {
                whileWriting = moveAside;
            }

            assertThat(applier.takeSnapshot()).isEqualTo(5);
            assertThat(failures).isEmpty();
        }
    }

    private LogApplier applierOf(DataFolder folder, RaftStorage files) throws IOException {
        LogApplier applier = new LogApplier(
                Replica.durable(new History()),
                task -> {
                    whileWriting.run();
                    task.run();
                },
                folder,
                new Host());
        RaftServer withOnlyAnId = (RaftServer) Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {RaftServer.class},
                (server, method, arguments) -> RaftPeerId.valueOf("member"));
        applier.initialize(withOnlyAnId, RaftGroupId.randomId(), files);
        return applier;
    }

    private final class Host implements LogApplier.Host {
        @Override
        public void applied() {}

        @Override
        public void leaderChanged() {}

        @Override
        public CompletableFuture<byte[]> answer(byte[] question) {
            throw new AssertionError("nobody asks");
        }

        @Override
        public void failed(Throwable cause) {
            failures.add(cause);
        }
    }
}
