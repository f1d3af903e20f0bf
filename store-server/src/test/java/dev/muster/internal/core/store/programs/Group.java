package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.store.programs.Op.Socket;
import dev.muster.internal.core.store.programs.Program.Backend;
import dev.muster.internal.core.store.programs.Program.Release;
import dev.muster.internal.core.store.programs.Scripts.Rank;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** What PyTorch sends during one life of a process group, by release and backend. */
final class Group {
    private final Scripts scripts;
    private final Release release;
    private final Backend backend;
    private final String root;
    private final String token;
    private final Set<String> connected = new HashSet<>();
    private int subgroups;

    Group(Scripts scripts, Backend wanted, boolean env, int attempt, String token) {
        this.scripts = scripts;
        this.release = scripts.program.release();
        this.token = token;
        this.backend = release == Release.V2_14
                        || wanted == Backend.GLOO
                        || (wanted == Backend.UNKNOWN && release != Release.V1_9)
                ? wanted
                : wanted == Backend.LAZY_GLOO ? Backend.GLOO : Backend.NCCL;
        boolean launched = scripts.program.host() == Program.Host.LAUNCHER;
        if (!env) {
            root = "/";
        } else if (release == Release.V1_9) {
            root = launched ? "//worker/" : "/";
        } else {
            root = launched && release != Release.V2_14
                    ? "//worker/attempt_" + attempt + "/default_pg/"
                    : "/default_pg/";
        }
    }

    String defaultStorePrefix() {
        return release == Release.V1_9 ? root : root + "0//";
    }

    /** Adds its own way of beginning to the earlier ones. */
    boolean opensLikeOneOf(Set<String> earlier) {
        return !earlier.add((root.length() > 1) + " " + isGloo());
    }

    void init() {
        List<Rank> all = scripts.ranksIn(-1);
        if (scripts.program.host() == Program.Host.RANK_ZERO
                && all.get(0).main.counted()
                && scripts.program.schedule() % 3 != 0) {
            all.get(0).ops.add(new Op.Poll(all.get(0).main, "init/", all.size(), false));
        }
        if (backend == Backend.GLOO || scripts.program.initBarrier()) {
            all.forEach(rank -> rank.mark(Op.Event.MEETS_ALL));
        }
        if (isGloo()) {
            formGloo(all, 0, backend == Backend.LAZY_GLOO);
        } else if (release == Release.V2_14) {
            all.forEach(rank ->
                    rank.send(rank.open(Op.Purpose.CLONE, false), new Request.Check(List.of("/exception_dump")), null));
        } else if (release == Release.V2_0 && backend == Backend.NCCL) {
            // Any number will do, so an old one does no harm.
            share(all, key(0, false, "SEQ_NUM_STORE_KEY"), 0, null);
        }
        if (scripts.program.initBarrier()) {
            all.forEach(rank -> passBarrier(rank, all.size()));
            // A stale barrier lets ranks through early, and no program may count on that.
            scripts.meet(all);
        }
    }

    void collective() {
        List<Rank> all = scripts.ranksIn(-1);
        if (connected.add("world")) {
            if (release != Release.V1_9) {
                all.forEach(rank -> rank.mark(Op.Event.MEETS_ALL));
            }
            if (backend == Backend.LAZY_GLOO) {
                all.forEach(rank -> readAddresses(rank, rank.main, all, 0));
            } else if (!isGloo()) {
                shareIds(all, 0);
            }
        }
        scripts.meet(all);
    }

    void subgroup(List<Rank> members, boolean gloo) {
        subgroups++;
        if (members.size() > 1) {
            if (gloo || isGloo()) {
                formGloo(members, subgroups, false);
            } else {
                shareIds(members, subgroups);
            }
            scripts.meet(members);
        }
    }

    void sendRecv(List<Rank> pair) {
        if (pair.size() < 2) {
            return;
        }
        String name = pair.get(0).rank + ":" + pair.get(1).rank;
        if (backend == Backend.LAZY_GLOO && connected.add(name)) {
            read(pair.get(1), pair.get(1).main, key(0, true, "0/" + pair.get(0).rank), token);
        } else if (!isGloo() && connected.add(name)) {
            share(pair, key(0, false, name), 0, token);
        }
        scripts.meet(pair);
    }

    private boolean isGloo() {
        return backend == Backend.GLOO || backend == Backend.LAZY_GLOO;
    }

    private void formGloo(List<Rank> members, int subgroup, boolean lazily) {
        boolean cloning = release == Release.V2_14 && scripts.program.schedule() % 5 < 2;
        for (Rank rank : members) {
            int own = members.indexOf(rank);
            Socket socket = cloning ? rank.open(Op.Purpose.CLONE, false) : rank.main;
            if (release.isBefore(Release.V2_1)) {
                publish(rank, socket, key(subgroup, true, "0/rank_" + own));
                IntStream.range(0, own)
                        .forEach(peer -> read(rank, socket, key(subgroup, true, "0/rank_" + peer), token));
            }
            publish(rank, socket, key(subgroup, true, "0/" + own));
            if (subgroup == 0 && own == 0) {
                rank.mark(Op.Event.SHOWS_RANK_ZERO);
            }
            if (!lazily) {
                readAddresses(rank, socket, members, subgroup);
            }
        }
        if (!lazily) {
            scripts.meet(members);
        }
    }

    private void readAddresses(Rank rank, Socket socket, List<Rank> members, int subgroup) {
        for (int peer = 0; peer < members.size(); peer++) {
            if (members.get(peer) != rank) {
                read(rank, socket, key(subgroup, true, "0/" + peer), token);
            }
        }
    }

    private void shareIds(List<Rank> members, int subgroup) {
        if (backend == Backend.LARGE_NCCL) {
            Rank last = members.get(members.size() - 1);
            publish(last, last.main, key(subgroup, false, "UniqueNCCLID:1"));
            share(members, key(subgroup, false, "UniqueNCCLID:0"), 0, token);
            members.forEach(rank -> read(rank, rank.main, key(subgroup, false, "UniqueNCCLID:1"), token));
        } else {
            share(members, key(subgroup, false, "0"), 0, token);
        }
        if (subgroup == 0 && release != Release.V1_9) {
            members.get(0).mark(Op.Event.SHOWS_RANK_ZERO);
        }
    }

    private void share(List<Rank> members, String key, int publisher, String expected) {
        for (Rank rank : members) {
            if (rank == members.get(publisher)) {
                publish(rank, rank.main, key);
            } else {
                read(rank, rank.main, key, expected);
            }
        }
    }

    private void passBarrier(Rank rank, int size) {
        String key = root + "store_based_barrier_key:" + (release.isBefore(Release.V2_1) ? 1 : 0);
        if (release.isBefore(Release.V2_1)) {
            rank.send(rank.main, new Request.Add(key, 1), null);
            rank.ops.add(new Op.Poll(rank.main, key, size, true));
        } else {
            rank.ops.add(new Op.Arrive(rank.main, key, size));
            rank.send(rank.main, new Request.Wait(List.of(key + ":last_worker")), null);
        }
    }

    private void publish(Rank rank, Socket socket, String key) {
        scripts.formationKeys.add(key);
        rank.send(socket, new Request.Set(key, Blob.of(token)), null);
    }

    private static void read(Rank rank, Socket socket, String key, String expected) {
        rank.send(socket, new Request.Wait(List.of(key)), null);
        rank.send(socket, new Request.Get(key), expected);
    }

    private String key(int subgroup, boolean gloo, String name) {
        if (release == Release.V1_9) {
            return root + subgroup + "/" + name;
        }
        String device = gloo ? "cpu//" : backend == Backend.UNKNOWN ? "abacus//" : "cuda//";
        return root + "0//" + (subgroup == 0 ? "" : subgroup + "//") + device + name;
    }
}
