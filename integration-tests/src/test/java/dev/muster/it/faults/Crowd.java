package dev.muster.it.faults;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;

/** Peers that stay connected until the crowd is closed. */
final class Crowd implements AutoCloseable {
    private final InetSocketAddress server;
    final List<Peer> peers = new ArrayList<>();

    Crowd(InetSocketAddress server) {
        this.server = server;
    }

    Peer add() throws IOException {
        Peer peer = Peer.greeted(server);
        peers.add(peer);
        return peer;
    }

    @Override
    public void close() throws IOException {
        for (Peer peer : peers) {
            peer.close();
        }
    }
}
