package dev.muster.it.benchmark;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Iterator;
import java.util.List;

/** One rank's connection. It plays a script without blocking, and checks each byte that comes back. */
final class Client {
    private final int rank;
    private final SocketChannel socket;
    private final SelectionKey key;
    private Iterator<Exchange> script;
    private Exchange current;
    private ByteBuffer unsent;
    private int received;
    private long count;
    private boolean leaving;

    Client(int rank, InetSocketAddress from, InetSocketAddress server, Selector selector) throws IOException {
        this.rank = rank;
        socket = SocketChannel.open(StandardProtocolFamily.INET);
        try {
            socket.setOption(StandardSocketOptions.TCP_NODELAY, true)
                    .setOption(StandardSocketOptions.SO_REUSEADDR, true)
                    .bind(from)
                    .connect(server);
            key = socket.configureBlocking(false).register(selector, SelectionKey.OP_READ, this);
        } catch (IOException e) {
            socket.close();
            throw new IOException("rank " + rank + " cannot connect from " + from + ": " + e.getMessage(), e);
        }
    }

    int rank() {
        return rank;
    }

    boolean isBusy() {
        return current != null || leaving;
    }

    void play(List<Exchange> exchanges) throws IOException {
        script = exchanges.iterator();
        advance();
    }

    /** Sends FIN, as a process that dies does, and stays busy until the server has closed its side. */
    void leave() throws IOException {
        leaving = true;
        socket.shutdownOutput();
    }

    void ready(ByteBuffer scratch) throws IOException {
        if (key.isWritable()) {
            key.interestOps(SelectionKey.OP_READ);
            if (sendRest() && !current.reply().hasRemaining()) {
                advance();
            }
        } else if (socket.read(scratch.clear()) >= 0) {
            accept(scratch.flip());
        } else if (leaving) {
            leaving = false;
            socket.close();
        } else {
            throw fault("the server closed the connection");
        }
    }

    /** Resets the connection, so that thousands do not linger in TIME_WAIT. */
    void abort() throws IOException {
        if (socket.isOpen()) {
            socket.setOption(StandardSocketOptions.SO_LINGER, 0).close();
        }
    }

    private void advance() throws IOException {
        while (script.hasNext()) {
            current = script.next();
            unsent = current.request().duplicate();
            received = 0;
            count = 0;
            if (!sendRest() || current.reply().hasRemaining()) {
                return;
            }
        }
        current = null;
    }

    private boolean sendRest() throws IOException {
        if (unsent.hasRemaining()) {
            socket.write(unsent);
        }
        if (unsent.hasRemaining()) {
            key.interestOps(SelectionKey.OP_WRITE);
        }
        return !unsent.hasRemaining();
    }

    private void accept(ByteBuffer bytes) throws IOException {
        int length = bytes.remaining();
        if (length == 0) {
            return;
        } else if (current == null || received + length > current.reply().limit()) {
            throw fault("the server sent bytes that nothing asked for");
        }
        if (current.counter() != null) {
            for (int i = 0; i < length; i++) {
                count |= (bytes.get() & 0xFFL) << (Byte.SIZE * (received + i));
            }
        } else if (!bytes.equals(current.reply().slice(received, length))) {
            throw fault("the reply is wrong");
        }
        received += length;
        if (received == current.reply().limit()) {
            if (current.counter() != null) {
                current.counter().accept(count);
            }
            advance();
        }
    }

    private ProtocolException fault(String what) {
        return new ProtocolException("rank " + rank + (current == null ? "" : ", at " + current.name()) + ": " + what);
    }
}
