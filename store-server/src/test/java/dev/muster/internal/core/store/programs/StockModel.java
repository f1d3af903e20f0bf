package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.store.programs.Op.Socket;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * PyTorch's own store: one flat map, which lives while a socket that hosts it is open. When it goes, so do its keys and
 * every connection to it. It shares no code with Muster.
 */
final class StockModel implements Server {
    private final Limits limits;
    private final Map<String, String> values = new HashMap<>();
    private final Set<Socket> connected = new HashSet<>();
    private final Map<Socket, List<String>> waits = new HashMap<>();
    private final Map<Socket, Reply> replies = new HashMap<>();
    private final Map<Socket, String> found = new HashMap<>();
    private Socket host;

    StockModel(Limits limits) {
        this.limits = limits;
    }

    @Override
    public boolean open(Socket socket) {
        if (socket.hosts() && host != null && host.pid() != socket.pid()) {
            throw new Failure("address already in use");
        } else if (socket.hosts()) {
            host = socket;
        }
        return host != null && connected.add(socket);
    }

    @Override
    public void send(Socket socket, Request request) {
        requireAlive(socket);
        if (request instanceof Request.Set set) {
            values.put(set.key(), new String(set.value().toByteArray(), StandardCharsets.UTF_8));
        } else if (request instanceof Request.Wait wait) {
            waits.put(socket, wait.keys());
            // An id that is replaced between the two halves of a get is more luck than a program can have.
            String key = wait.keys().get(0);
            found.put(socket, limits.isApplicationKey(key) || wait.keys().size() > 1 ? null : values.get(key));
        } else {
            String seen = found.remove(socket);
            replies.put(
                    socket,
                    seen != null && request instanceof Request.Get ? new Reply.Value(Blob.of(seen)) : answer(request));
        }
        waits.entrySet()
                .removeIf(wait -> values.keySet().containsAll(wait.getValue())
                        && replies.put(wait.getKey(), Reply.Status.READY) == null);
    }

    @Override
    public Reply receive(Socket socket) {
        Reply reply = replies.remove(socket);
        if (reply == null) {
            requireAlive(socket);
        }
        return reply;
    }

    @Override
    public void close(Socket socket) {
        if (connected.remove(socket) && socket.hosts() && connected.stream().noneMatch(Socket::hosts)) {
            host = null;
            connected.clear();
            values.clear();
            limits.storeWent();
        }
    }

    @Override
    public void reset(boolean groupIsAlive) {
        values.keySet().removeIf(key -> !key.equals("init/") && (!groupIsAlive || limits.isApplicationKey(key)));
    }

    @Override
    public void sleep(Runnable poll) {}

    private Reply answer(Request request) {
        if (request instanceof Request.Get get) {
            return new Reply.Value(Blob.of(values.getOrDefault(get.key(), "")));
        } else if (request instanceof Request.Add add) {
            String old = values.getOrDefault(add.key(), "0");
            if (!Character.isDigit(old.charAt(0))) {
                throw new Failure("not a number");
            }
            long sum = Long.parseLong(old) + add.amount();
            values.put(add.key(), Long.toString(sum));
            return new Reply.Count(sum);
        } else if (request instanceof Request.Check check) {
            return values.keySet().containsAll(check.keys()) ? Reply.Status.READY : Reply.Status.NOT_READY;
        } else if (request instanceof Request.DeleteKey delete) {
            return new Reply.Count(values.remove(delete.key()) == null ? 0 : 1);
        } else if (request instanceof Request.MultiGet get) {
            return new Reply.Values(get.keys().stream()
                    .map(key -> Blob.of(values.getOrDefault(key, "")))
                    .toList());
        }
        return new Reply.Keys(List.copyOf(values.keySet()));
    }

    private void requireAlive(Socket socket) {
        if (!connected.contains(socket)) {
            throw new Failure("connection reset");
        }
    }
}
