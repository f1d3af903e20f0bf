package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.store.programs.Op.Event;
import dev.muster.internal.core.store.programs.Op.Purpose;
import dev.muster.internal.core.store.programs.Op.Socket;
import dev.muster.internal.core.store.programs.Program.Host;
import dev.muster.internal.core.store.programs.Program.Release;
import dev.muster.internal.core.store.programs.Program.Source;
import dev.muster.internal.core.store.programs.Program.Via;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** Turns a program's steps into what each of its processes does. */
final class Scripts {
    final Program program;
    final List<List<Op>> scripts = new ArrayList<>();
    final Set<String> applicationKeys = new HashSet<>();
    final Set<String> formationKeys = new HashSet<>();
    final Set<Socket> zombies = new HashSet<>();
    private final List<Op> host = new ArrayList<>();
    private final List<Rank> ranks = new ArrayList<>();
    private final Set<String> openings = new HashSet<>();
    private Socket hostSocket;
    private Group group;
    private int sockets;
    private int points;
    private int attempt;
    private int life;
    private int generation;

    /** One worker process. */
    final class Rank {
        final int rank;
        final List<Op> ops = new ArrayList<>();
        final List<Socket> open = new ArrayList<>();
        Socket main;
        Socket givenStore;
        Socket side;
        boolean finished;

        Rank(int rank) {
            this.rank = rank;
            scripts.add(ops);
        }

        Socket open(Purpose purpose, boolean counted) {
            boolean own = purpose != Purpose.LOADER && purpose != Purpose.OBSERVER;
            int pid = own ? 100 * (attempt + 1) + (program.sharedPids() ? 0 : rank) : 10_000 + sockets;
            boolean hosts = rank == 0
                    && program.host() == Host.RANK_ZERO
                    && (purpose == Purpose.GROUP || (purpose == Purpose.SIDE && side == null && counted));
            Socket socket = new Socket(
                    ++sockets,
                    purpose,
                    "10.0.1." + rank / 2,
                    pid,
                    own ? rank : -1,
                    life,
                    counted && purpose != Purpose.SIDE,
                    hosts);
            ops.add(new Op.Open(socket));
            open.add(socket);
            return socket;
        }

        void close(Socket socket) {
            open.remove(socket);
            ops.add(new Op.Close(socket));
        }

        void send(Socket socket, Request request, String token) {
            ops.add(new Op.Send(socket, request, token, life));
        }

        void mark(Event event) {
            ops.add(new Op.Mark(event, rank, life, generation));
        }
    }

    Scripts(Program program) {
        this.program = program;
        scripts.add(host);
        if (program.host() != Host.RANK_ZERO) {
            boolean launcher = program.host() == Host.LAUNCHER;
            hostSocket = new Socket(
                    ++sockets, launcher ? Purpose.LAUNCHER : Purpose.DRIVER, "10.0.1.0", 1, -1, 0, launcher, true);
            host.add(new Op.Open(hostSocket));
        }
        startRanks();
        program.steps().forEach(this::add);
        ranks.get(0).ops.add(new Op.Sleep());
        endRanks(0);
    }

    int socketCount() {
        return sockets;
    }

    List<Rank> ranksIn(int mask) {
        return ranks.stream()
                .filter(rank -> !rank.finished && (mask >> rank.rank & 1) != 0)
                .toList();
    }

    void meet(List<Rank> who) {
        points++;
        who.forEach(rank -> rank.ops.add(new Op.Meet(points, who.size())));
    }

    private void add(Program.Step step) {
        boolean everyoneIsHere = ranksIn(-1).size() == program.size();
        if (step instanceof Program.Init init && everyoneIsHere) {
            destroy(0);
            init(init);
        } else if (step instanceof Program.Destroy destroy) {
            destroy(destroy.keepers());
        } else if (step instanceof Program.Collective && group != null && everyoneIsHere) {
            group.collective();
        } else if (step instanceof Program.Subgroup subgroup && group != null) {
            group.subgroup(ranksIn(subgroup.ranks()), subgroup.gloo());
        } else if (step instanceof Program.SendRecv pair && group != null) {
            group.sendRecv(ranksIn(1 << pair.from() | 1 << pair.to()));
        } else if (step instanceof Program.Clone clone && group != null && program.release() == Release.V2_14) {
            ranksIn(clone.ranks())
                    .forEach(rank -> goOnThroughAClone(rank, (clone.dropOriginal() >> rank.rank & 1) != 0));
        } else if (step instanceof Program.Use use) {
            ranksIn(1 << use.rank()).forEach(rank -> use(rank, use));
        } else if (step instanceof Program.Observe observe && program.release() == Release.V2_14) {
            for (Rank rank : ranksIn(1 << observe.afterRank())) {
                Socket observer = rank.open(Purpose.OBSERVER, false);
                rank.ops.add(new Op.Observe(observer));
                rank.close(observer);
            }
        } else if (step instanceof Program.Finish finish) {
            ranksIn(1 << finish.rank()).forEach(rank -> exit(rank, Event.FINISHES_EARLY));
        } else if (step instanceof Program.Sleep sleep) {
            ranksIn(1 << sleep.rank()).forEach(rank -> rank.ops.add(new Op.Sleep()));
        } else if (step instanceof Program.Meet) {
            meet(ranksIn(-1));
        } else if (step instanceof Program.Restart restart) {
            endRanks(restart.zombies());
            attempt++;
            generation += program.host() == Host.LAUNCHER ? 1 : 0;
            startRanks();
        } else if (step instanceof Program.Reset && everyoneIsHere) {
            meetHost(ranks);
            host.add(new Op.Reset(group != null));
            generation += group == null ? 0 : 1;
            meetHost(ranks);
        }
    }

    private void init(Program.Init init) {
        life++;
        boolean env = init.source() == Source.ENV;
        group = new Group(this, init.backend(), env, attempt, "life " + life);
        generation += group.opensLikeOneOf(openings) ? 1 : 0;
        for (Rank rank : ranks) {
            rank.mark(Event.BEGINS_INIT);
            if (init.source() == Source.SAME_STORE
                    && ranks.stream().allMatch(any -> any.open.contains(any.givenStore))) {
                rank.main = rank.givenStore;
            } else {
                rank.main = rank.open(Purpose.GROUP, init.source() != Source.NEW_UNCOUNTED_STORE);
            }
        }
        ranks.forEach(rank -> rank.givenStore = env ? null : rank.main);
        group.init();
    }

    private void destroy(int keepers) {
        for (Rank rank : group == null ? List.<Rank>of() : ranksIn(-1)) {
            rank.mark(Event.DESTROYS);
            if ((keepers >> rank.rank & 1) == 0) {
                List.copyOf(rank.open).forEach(rank::close);
                rank.side = null;
            }
        }
        group = null;
    }

    private void goOnThroughAClone(Rank rank, boolean dropOriginal) {
        Socket original = rank.main;
        rank.main = rank.open(Purpose.CLONE, false);
        if (dropOriginal) {
            rank.close(original);
        }
    }

    private void use(Rank rank, Program.Use use) {
        boolean onDefaultStore = use.via() == Via.DEFAULT_STORE || use.via() == Via.LOADER;
        if ((onDefaultStore && group == null) || (use.via() == Via.DRIVER && program.host() != Host.DRIVER)) {
            return;
        }
        if (use.via() == Via.SIDE_STORE && rank.side == null) {
            // Rank 0's shares the server of its group, as a multi-tenant store does.
            rank.side = rank.open(Purpose.SIDE, true);
        }
        Socket socket = switch (use.via()) {
            case DEFAULT_STORE -> rank.main;
            case SIDE_STORE -> rank.side;
            case SHORT_CONNECTION -> rank.open(Purpose.SIDE, false);
            case LOADER -> rank.open(Purpose.LOADER, false);
            case DRIVER -> hostSocket;
            case MONITOR -> rank.open(Purpose.OBSERVER, true);
        };
        String key = (onDefaultStore ? group.defaultStorePrefix() : "/") + use.key();
        applicationKeys.add(key);
        List<Request> requests = switch (use.verb()) {
            case SET -> List.of(new Request.Set(key, Blob.of(Integer.toString(1000 * ++points))));
            case GET -> List.of(new Request.Wait(List.of(key)), new Request.Get(key));
            case ADD -> List.of(new Request.Add(key, 1));
            case CHECK -> List.of(new Request.Check(List.of(key)));
            case DELETE -> List.of(new Request.DeleteKey(key));
        };
        if (use.via() == Via.DRIVER) {
            meetHost(List.of(rank));
        }
        requests.forEach(request ->
                (use.via() == Via.DRIVER ? host : rank.ops).add(new Op.Use(socket, request, key, life, generation)));
        if (use.via() == Via.DRIVER) {
            meetHost(List.of(rank));
        } else if (use.via() == Via.SHORT_CONNECTION || use.via() == Via.LOADER) {
            rank.close(socket);
        } else if (use.via() == Via.MONITOR) {
            rank.open.remove(socket);
        }
    }

    private void startRanks() {
        if (program.host() == Host.LAUNCHER) {
            String roleInfo = (program.schedule() % 2 == 0 ? "/none" : "/torch.rendezvous.job." + attempt)
                    + "/torchelastic/role_info/0";
            host.add(new Op.Send(hostSocket, new Request.Set(roleInfo, Blob.of("agent")), null, 0));
            host.add(new Op.Send(hostSocket, new Request.Get(roleInfo), "agent", 0));
        }
        IntStream.range(0, program.size()).forEach(rank -> ranks.add(new Rank(rank)));
        meetHost(ranks);
        ranks.forEach(rank -> rank.mark(Event.STARTS));
    }

    private void endRanks(int hangingOn) {
        for (Rank rank : ranksIn(-1)) {
            if ((hangingOn >> rank.rank & 1) == 0) {
                exit(rank, Event.DESTROYS);
            } else {
                rank.mark(Event.HANGS_ON);
                zombies.addAll(rank.open);
            }
        }
        meetHost(ranks);
        ranks.clear();
        group = null;
    }

    private void exit(Rank rank, Event how) {
        rank.mark(how);
        List.copyOf(rank.open).forEach(rank::close);
        rank.finished = true;
    }

    private void meetHost(List<Rank> who) {
        Op meet = new Op.Meet(++points, who.size() + 1);
        host.add(meet);
        who.forEach(rank -> rank.ops.add(meet));
    }
}
