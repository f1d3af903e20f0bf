package dev.muster.internal.host.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.explain.history.History;
import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.web.http.AdminServer;
import dev.muster.internal.web.http.AdminSettings;
import dev.muster.internal.web.monitor.Notifications;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import io.netty.buffer.ByteBufUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a release has stored opens, whole, in this one. Never record a format's folder again. */
class RecordedFolderTest {
    private static final int LEASED_PORT = 20_987;

    @Test
    void aJobGoesOnWhereFormatOneLeftIt(@TempDir Path parent) throws Exception {
        History history = new History();
        AllowList allowed = AllowList.ofLocalNetworks();
        ServerSettings settings = new ServerSettings(
                InetAddress.getLoopbackAddress(),
                0,
                allowed,
                Duration.ofHours(1),
                new StoreSettings(true, null, 0, 0, List.of(), false, 1000, 1000, 1000),
                new RequestDecoder.Limits(1000, 1000, 1000),
                1000,
                1 << 24,
                1 << 24,
                10,
                new ServerSettings.Leasing(LEASED_PORT, LEASED_PORT, Duration.ofHours(1), 1));
        List<String> failures = new CopyOnWriteArrayList<>();
        try (Stores stores = new Stores(settings)) {
            Member member =
                    new Member(RecordedFolder.alone(RecordedFolder.copyInto(parent)), stores, history, failures::add);
            AdminSettings admin = new AdminSettings(
                    settings.bind(),
                    0,
                    allowed,
                    null,
                    List.of(),
                    Duration.ofHours(1),
                    "test",
                    history,
                    Notifications.OFF,
                    true,
                    0,
                    null,
                    null,
                    member);
            try (AdminServer server = AdminServer.bind(stores, admin)) {
                assertTimeoutPreemptively(
                        Duration.ofMinutes(1), () -> member.start(server.port(), null), failures::toString);
                server.serve();

                assertThat(history.after(0))
                        .extracting(PastRun::job, PastRun::outcome)
                        .containsExactly(tuple("past", "failed"));
                assertThat(history.after(0).get(0).firstFailure().error()).isEqualTo("ValueError: naïve");
                assertThat(stores.findLease("leased").port()).isEqualTo(LEASED_PORT);
                goOn(server.port());
            } finally {
                member.close();
            }
        }
        assertThat(failures).isEmpty();
    }

    private static void goOn(int adminPort) throws IOException {
        try (BlockingLink link = new BlockingLink(adminPort, "recorded")) {
            link.send(new Frame.Resume(42, true, 0, new Frame.Hello("node-a", -1)));
            assertThat(link.next()).isInstanceOf(Frame.Resumed.class);
            expect(link, 1, new Reply.Count(5));
            expect(link, 1, new Reply.Count(12));

            link.send(11, 1, new Request.Add("/count", 7));
            link.send(12, 1, new Request.Add("/count", 1));
            expect(link, 1, new Reply.Count(13));
            link.send(13, 1, new Request.Get("/kept"));
            expect(link, 1, new Reply.Value(Blob.of("before the snapshot")));
            link.send(14, 1, new Request.QueuePop("/queue"));
            expect(link, 1, new Reply.Popped(1, Blob.of("item")));
            link.send(15, 1, new Request.Set("/late", Blob.EMPTY));
            expect(link, 2, Reply.Status.READY);
        }
    }

    private static void expect(BlockingLink link, int stream, Reply expected) throws IOException {
        Frame.ReplyPart reply = link.nextReply();
        assertThat(reply.stream()).isEqualTo(stream);
        assertThat(reply.bytes().toByteArray()).isEqualTo(ByteBufUtil.getBytes(Encoder.view(expected)));
    }
}
