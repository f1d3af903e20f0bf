package dev.muster.internal.explain.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.testing.Client;
import dev.muster.internal.testing.Driver;
import dev.muster.internal.testing.JobRig;
import dev.muster.internal.testing.Rig;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.List;

/** One store that is reached directly, or through agents. Node N is 10.0.0.N, and agents call it nN. */
final class Site {
    static final long STALL = Driver.STALL_MILLIS;

    enum Way {
        DIRECT,
        DECLARED
    }

    interface Wire {
        Reply call(Request request);
    }

    /** One process's connection. */
    record Peer(int pid, Wire wire, Runnable closer) {
        Peer set(String key) {
            return set(key, Blob.of("x"));
        }

        Peer set(String key, Blob value) {
            wire.call(new Request.Set(key, value));
            return this;
        }

        Peer await(String... keys) {
            wire.call(new Request.Wait(List.of(keys)));
            return this;
        }

        void close() {
            closer.run();
        }
    }

    private final Driver direct;
    private final JobRig job;
    private int lastPid = 100;

    Site(Way way) {
        this(way, null);
    }

    Site(Way way, Integer worldSize) {
        direct = way == Way.DIRECT ? new Rig(worldSize, 0, false).driver : null;
        job = way == Way.DECLARED ? new JobRig(0, 100, Driver.LIMIT_BYTES) : null;
    }

    Peer launcher(int node) {
        return launcher(node, "n0:29500");
    }

    Peer launcher(int node, String endpoint) {
        return connect(node, Role.LAUNCHER, endpoint, 0, 0);
    }

    Peer rank(int node, int rank, int worldSize) {
        return connect(node, Role.RANK, "n0:29500", rank, worldSize);
    }

    /** A direct client that does not count itself. */
    Peer client(String address) {
        Client client = new Client(direct, address, ++lastPid).greeted(lastPid);
        return new Peer(lastPid, client::call, client::close);
    }

    void pass(long millis) {
        if (direct != null) {
            direct.advanceTo(direct.nowMillis() + millis);
        } else {
            job.pass(millis);
        }
    }

    /** Of a copy that was read from the store's bytes. */
    StoreView view() {
        if (direct != null) {
            direct.restore();
            return direct.view();
        }
        job.restore();
        return job.view();
    }

    List<Finding> findings() {
        return Diagnosis.of("store", view(), STALL);
    }

    Finding only(Kind kind) {
        assertThat(findings()).extracting(Finding::kind).as("%s", findings()).containsExactly(kind);
        return findings().get(0);
    }

    Finding onlyAfterTheStall(Kind kind) {
        pass(STALL - 1);
        assertThat(findings()).isEmpty();
        pass(1);
        return only(kind);
    }

    void assertStaysQuiet() {
        assertThat(findings()).isEmpty();
        pass(3 * STALL);
        assertThat(findings()).isEmpty();
    }

    /** As a finding names the node. */
    String host(int node) {
        return (direct != null ? "" : "n" + node + " at ") + "10.0.0." + node;
    }

    private Peer connect(int node, Role role, String endpoint, int rank, int worldSize) {
        if (direct != null) {
            Peer peer = client("10.0.0." + node);
            peer.wire.call(new Request.Add("init/", 1));
            return peer;
        }
        job.place("n" + node, "10.0.0." + node);
        Declaration.Address address =
                new Declaration.Address(endpoint, endpoint.startsWith("localhost") ? "n" + node : "");
        int pid = ++lastPid;
        JobRig.Handle handle = job.declare(
                "n" + node,
                new Declaration(
                        role,
                        address,
                        Hosting.HOSTED_ELSEWHERE,
                        rank,
                        worldSize,
                        pid,
                        pid,
                        false,
                        "",
                        Declaration.Expectation.NONE));
        return new Peer(pid, handle::call, handle::disconnect);
    }
}
