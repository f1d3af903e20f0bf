package dev.muster.it;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import dev.muster.it.support.Wait;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Dialect;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Request;
import dev.muster.protocol.StoreClient;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.io.IOException;
import java.net.Socket;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Clients that are old, of mixed releases, silent or suddenly gone. */
class ClientsIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void allReleasesShareOnePortAndItsKeys() {
        MusterProcess muster = lab.muster().start();
        List<Console> clients =
                Torch.matrix().stream().map(torch -> connect(torch, muster)).toList();

        clients.forEach(client -> client.run("store.add('visitors', 1)"));

        clients.forEach(
                client -> assertThat(client.run("store.get('visitors')")).isEqualTo("b'" + clients.size() + "'"));
    }

    /**
     * Before 2.1 the client does not tell the server, nor does 2.5 if the server has no DNS name. PyTorch's own server
     * then shifts each later reply by a byte.
     */
    @TorchTest(since = "1.8", differs = true)
    void aWaitThatTimedOutDoesNotCorruptLaterReplies(Torch torch) throws IOException {
        MusterProcess muster = lab.muster().start();
        Console python = connect(torch, muster);
        // An old client keeps this timeout for the replies that follow.
        python.fail("store.wait(['late'], timedelta(seconds=2))");
        assertThat(python.run("store.add('n', 1)")).isEqualTo("1");

        try (StoreClient other = muster.client()) {
            other.add("/late", 7);
        }

        assertThat(python.run("store.add('n', 1)")).isEqualTo("2");
        assertThat(python.run("store.get('late')")).isEqualTo("b'7'");
    }

    @TorchTest(since = "1.8", differs = true)
    void deleteKeyIsUnderstoodInEveryNumbering(Torch torch) {
        Console python = connect(torch, lab.muster().start());
        python.run("store.set('a', '1'); store.set('b', '2')");

        assertThat(python.run("[store.delete_key(key) for key in 'aab']")).isEqualTo("[True, False, True]");
        assertThat(python.run("store.add('a', 5), store.add('b', 5)")).isEqualTo("(5, 5)");
    }

    /** After a long key, the client sends the value in a second write. */
    @TorchTest(only = "2.1")
    void anAppendOf21IsNotTakenForAnOldDelete(Torch torch) {
        Console python = connect(torch, lab.muster().start());

        python.run("key = 'k' * 4000; store.set(key, 'head'); store.append(key, '+tail')");

        assertThat(python.run("store.get(key)")).isEqualTo("b'head+tail'");
    }

    /** A reset of that connection would abort the client, and a close would make it spin. */
    @TorchTest(before = "2.1", differs = true)
    void theSilentSecondConnectionOutlivesAJobAndAReset(Torch torch) {
        MusterProcess muster = lab.muster().start();
        Console python = connect(torch, muster);
        String established = "sum(f[2].endswith(':%04X') and f[3] == '01' and 'socket:[%%s]' %% f[9] in mine"
                        .formatted(muster.port())
                + " for table in ('tcp', 'tcp6') for f in map(str.split, open('/proc/net/' + table)))";
        python.run("mine = {os.path.basename(os.path.realpath(fd.path)) for fd in os.scandir('/proc/self/fd')}");
        assertThat(python.run(established)).isEqualTo("2");

        Console job =
                new Console(lab.consoleCommand(torch).env(muster.agentEnv()).rank(0, 1));
        job.run("dist.init_process_group('gloo')");
        job.process().kill();
        assertThat(python.run("store.add('n', 1)")).isEqualTo("1");
        assertThat(python.run(established)).isEqualTo("2");

        assertThat(muster.post("/api/v1/stores/default/reset").status()).isBetween(200, 204);
        assertThat(python.run(established)).isEqualTo("2");
    }

    @Test
    void clientsThatVanishAtAnyByteLeaveNothingBehind() throws IOException {
        MusterProcess muster = lab.muster().start();
        Blob value = Blob.of("value");
        List<Request> requests = List.of(
                new Request.Set("/torn", value),
                new Request.CompareSet("/torn", Blob.EMPTY, value),
                new Request.Add("/torn", 1),
                new Request.Append("/torn", value),
                new Request.MultiSet(List.of("/torn", "/b"), List.of(value, value)),
                new Request.QueuePush("/torn", value),
                new Request.Barrier("/torn", 2),
                new Request.Wait(List.of("/torn", "/b")));
        try (StoreClient bystander = muster.client()) {
            bystander.add("/kept", 1);
            for (Dialect dialect : List.of(Dialect.V1_8, Dialect.V2_1, Dialect.V2_2)) {
                for (Request request : requests) {
                    if (dialect.supports(request.operation())) {
                        vanishAtEveryByte(muster, dialect, request);
                    }
                }
            }
            eventually().until(() -> muster.metric("muster_connections") == 1);

            assertThat(bystander.check("/torn")).isFalse();
            assertThat(bystander.add("/kept", 1)).isEqualTo(2);
        }
    }

    private static void vanishAtEveryByte(MusterProcess muster, Dialect dialect, Request request) throws IOException {
        ByteBuf buffer = Unpooled.buffer();
        Encoder.encode(dialect == Dialect.V2_2 ? new Request.Validate() : new Request.Add("init/", 1), dialect, buffer);
        Encoder.encode(request, dialect, buffer);
        byte[] bytes = ByteBufUtil.getBytes(buffer);
        buffer.release();
        // A whole WAIT changes nothing either, so that client may also vanish while it is parked.
        int most = request instanceof Request.Wait ? bytes.length : bytes.length - 1;
        for (int sent = 0; sent <= most; sent++) {
            for (boolean reset : new boolean[] {true, false}) {
                try (Socket socket = new Socket(muster.address(), muster.port())) {
                    socket.setSoTimeout((int) Wait.PATIENCE.toMillis());
                    socket.getOutputStream().write(bytes, 0, sent);
                    if (reset) {
                        socket.setSoLinger(true, 0);
                    } else {
                        socket.shutdownOutput();
                        socket.getInputStream().readAllBytes();
                    }
                }
            }
        }
    }

    private Console connect(Torch torch, MusterProcess muster) {
        Console python = lab.console(torch);
        python.run("store = connect(%d)".formatted(muster.port()));
        return python;
    }
}
