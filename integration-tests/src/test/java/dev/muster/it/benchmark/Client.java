package dev.muster.it.benchmark;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.List;

/** One rank's connection. It plays a script without blocking. */
final class Client {
    private final int rank;
    private final SocketChannel socket;
    private final SelectionKey key;
    private final Script script;
    private ByteBuffer unsent;
    private boolean leaving;

    Client(int rank, InetSocketAddress from, InetSocketAddress server, Selector selector) throws IOException {
        this.rank = rank;
        script = new Script(rank);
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
        return !script.isOver() || leaving;
    }

    void play(List<Exchange> exchanges) throws IOException {
        script.begin(exchanges);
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
            if (sendRest() && !script.awaitsReply()) {
                advance();
            }
        } else if (socket.read(scratch.clear()) >= 0) {
            if (script.accept(scratch.flip())) {
                advance();
            }
        } else if (leaving) {
            leaving = false;
            socket.close();
        } else {
            throw script.fault("the server closed the connection");
        }
    }

    /** Resets the connection, so that thousands do not linger in TIME_WAIT. */
    void abort() throws IOException {
        if (socket.isOpen()) {
            socket.setOption(StandardSocketOptions.SO_LINGER, 0).close();
        }
    }

    private void advance() throws IOException {
        for (unsent = script.next(); unsent != null; unsent = script.next()) {
            if (!sendRest() || script.awaitsReply()) {
                return;
            }
        }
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
}
