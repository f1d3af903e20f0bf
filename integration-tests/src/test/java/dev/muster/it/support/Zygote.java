package dev.muster.it.support;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import tools.jackson.databind.json.JsonMapper;

/** A Python that has imported one release of PyTorch, and forks processes in milliseconds. It ends with this JVM. */
public final class Zygote {
    private static final Map<Torch, Zygote> STARTED = new HashMap<>();

    private final UnixDomainSocketAddress address;
    private final Child process;

    /** One of a test's own, which {@code start} may put under a wrapper. It exits with any status that it is sent. */
    public Zygote(Lab lab, Torch torch, Function<Command, Child> start) {
        address = UnixDomainSocketAddress.of(
                Io.unchecked(() -> Files.createTempDirectory("zygote")).resolve("socket"));
        process = start.apply(
                lab.python(torch, "support/zygote.py", address.getPath()).fresh());
    }

    static synchronized Zygote of(Torch torch) {
        return STARTED.computeIfAbsent(
                torch,
                unused -> new Zygote(
                        new Lab("zygote-" + torch.version()),
                        torch,
                        command -> command.args("--with-optimizer").start()));
    }

    Child fork(String name, List<String> argv, Map<String, String> env, Host host, Path log) throws IOException {
        awaitReady();
        SocketChannel channel = SocketChannel.open(address);
        OutputStream out = outputOf(channel);
        Map<String, Object> request =
                Map.of("argv", argv, "env", env, "log", log.toString(), "namespaces", host.namespacePid());
        out.write((JsonMapper.shared().writeValueAsString(request) + "\n").getBytes(StandardCharsets.UTF_8));
        BufferedReader in = new BufferedReader(new InputStreamReader(inputOf(channel), StandardCharsets.UTF_8));
        String pid = in.readLine();
        if (pid == null) {
            throw new IOException("could not fork:\n" + process.output());
        }
        CompletableFuture<Integer> exit = new CompletableFuture<>();
        Thread listener = new Thread(() -> {
            try (channel) {
                // Its supervisor may have been killed along with it.
                exit.complete(Integer.valueOf(Objects.requireNonNullElse(in.readLine(), "137")));
                // The stream ends once every descendant is gone.
                in.readLine();
            } catch (IOException | NumberFormatException e) {
                exit.completeExceptionally(e);
            }
        });
        listener.setDaemon(true);
        listener.start();
        return new Child(
                name,
                Long.parseLong(pid),
                log,
                out,
                exit,
                () -> Io.unchecked(() -> {
                    if (channel.isOpen()) {
                        channel.shutdownOutput();
                    }
                    listener.join(Wait.PATIENCE.toMillis());
                    return null;
                }));
    }

    private void awaitReady() {
        try {
            process.awaitLine("zygote ready");
        } catch (AssertionError e) {
            process.close();
            throw new AssertionError("the zygote did not start:\n" + process.output(), e);
        }
    }

    // On Java 17 the streams of java.nio.channels.Channels share a lock, so a pending read would block each write.
    private static InputStream inputOf(SocketChannel channel) {
        return new InputStream() {
            @Override
            public int read() throws IOException {
                byte[] one = new byte[1];
                return read(one, 0, 1) < 0 ? -1 : one[0] & 0xFF;
            }

            @Override
            public int read(byte[] bytes, int offset, int length) throws IOException {
                return channel.read(ByteBuffer.wrap(bytes, offset, length));
            }
        };
    }

    private static OutputStream outputOf(SocketChannel channel) {
        return new OutputStream() {
            @Override
            public void write(int one) throws IOException {
                write(new byte[] {(byte) one}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                channel.write(ByteBuffer.wrap(bytes, offset, length));
            }
        };
    }
}
