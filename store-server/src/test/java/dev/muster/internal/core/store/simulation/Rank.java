package dev.muster.internal.core.store.simulation;

import dev.muster.internal.core.store.simulation.Plan.Release;
import dev.muster.internal.core.store.simulation.Plan.Style;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;

/** One worker process. It sends what PyTorch sends, as a script of steps that each call {@link #next} when done. */
final class Rank {
    private static final String DUMP_SIGNAL = "/exception_dump";
    private static final int MOST_CLOSE_DELAY_MILLIS = 3000;

    final Attempt attempt;
    final int rank;
    boolean finished;
    /** It has exited or is frozen. */
    boolean stopped;

    private final Plan plan;
    private final Wire wire;
    private final Random chance;
    private final int pid;
    private final ArrayDeque<Runnable> script = new ArrayDeque<>();
    private final List<Wire.Connection> open = new ArrayList<>();
    private Wire.Connection main;
    private int stepsToLive = -1;

    Rank(Attempt attempt, int rank, int pid) {
        this.attempt = attempt;
        this.rank = rank;
        this.pid = pid;
        this.plan = attempt.plan;
        this.wire = attempt.wire;
        this.chance = attempt.chance;
    }

    void runJob(long startMillis) {
        sleep(startMillis);
        List<Group> groups = attempt.groups;
        for (Group group : groups) {
            boolean first = group == groups.get(0);
            sleep(chance.nextInt(3) == 0 ? chance.nextInt(300) : 0);
            if (first || plan.style() != Style.ONE_STORE) {
                connect();
            }
            if (plan.sendsPid() && plan.nccl() && first) {
                step(this::startWatchdog);
            }
            form(group);
            if (plan.collective()) {
                work(group);
            }
            if (plan.style() == Style.PLAIN && group != groups.get(groups.size() - 1)) {
                // With no other sign of a re-init, only the order of the close and the next request can tell.
                step(() -> closeAll(plan.reinitShowsWhileConnected()));
                sleep(2L * Wire.MOST_LATENCY_MILLIS);
            }
        }
        script.add(() -> {
            finished = true;
            attempt.finished(this);
        });
        next();
    }

    /** Goes as far as it can alone, and dies. */
    Wire.Connection startFalsely() {
        main = open(() -> main.request(new Request.Add("init/", 1), () -> {}, reply -> {
            if (!plan.nccl()) {
                main.request(new Request.Set(glooKeys(0).get(0), Blob.of("a dead rank")), () -> {}, null);
            }
            exit();
        }));
        return main;
    }

    void crashAtAnyStep() {
        stepsToLive = chance.nextInt(script.size());
    }

    void reportFailure() {
        main.request(new Request.Set(DUMP_SIGNAL, Blob.of("0")), () -> {}, null);
    }

    void exit() {
        stopped = true;
        closeAll(true);
    }

    void fenced() {
        attempt.fenced(this);
        if (!stopped) {
            exit();
        }
    }

    @Override
    public String toString() {
        return "rank " + rank + " of " + attempt;
    }

    private void form(Group group) {
        if (!plan.nccl()) {
            formGloo(group, 0);
        }
        if (plan.barrier()) {
            passBarrier(group);
        }
        if (plan.nccl() && plan.collective()) {
            shareId(group, 0, "0");
        }
        step(() -> group.formedAt(rank));
    }

    private void work(Group group) {
        if (rank == 0) {
            step(() -> main.request(new Request.Set("/config", Blob.of(attempt.toString())), () -> {}, null));
            call(new Request.Add("/sync", 0), () -> {}, reply -> {});
        }
        meet(group, "formed");
        fetch("/config", () -> {}, value -> attempt.readApplicationKey(this, value));
        for (int turn = 0; attempt.job.subgroups() && turn < 2; turn++) {
            if (plan.nccl()) {
                shareId(group, turn + 1, "0");
                shareId(group, 0, rank < 2 ? "0:1" : null);
            } else {
                formGloo(group, turn + 1);
            }
            meet(group, "subgroup" + turn);
        }
    }

    private List<String> glooKeys(int subgroup) {
        String address = plan.groupKey(subgroup, "0/" + rank);
        return plan.release().isBefore(Release.V2_1)
                ? List.of(plan.groupKey(subgroup, "0/rank_" + rank), address)
                : List.of(address);
    }

    private void formGloo(Group group, int subgroup) {
        List<String> own = glooKeys(subgroup);
        publish(group, own.get(0));
        if (own.size() > 1) {
            for (int peer = 0; peer < rank; peer++) {
                read(group, plan.groupKey(subgroup, "0/rank_" + peer));
            }
            publish(group, own.get(1));
        }
        for (int peer = 0; peer < group.size; peer++) {
            if (peer != rank) {
                read(group, plan.groupKey(subgroup, "0/" + peer));
            }
        }
    }

    private void shareId(Group group, int subgroup, String name) {
        if (name != null && rank == 0) {
            publish(group, plan.groupKey(subgroup, name));
        } else if (name != null) {
            read(group, plan.groupKey(subgroup, name));
        }
    }

    private void passBarrier(Group group) {
        boolean old = plan.release().isBefore(Release.V2_1);
        String key = plan.prefix() + "store_based_barrier_key:" + (old ? 1 : 0);
        call(new Request.Add(key, 1), () -> group.arrived(main), reply -> {
            long count = ((Reply.Count) reply).value();
            attempt.counted(this, count);
            if (!old && count == group.size) {
                main.request(new Request.Set(key + ":last_worker", Blob.of("1")), () -> {}, null);
            }
        });
        if (old) {
            script.add(() -> poll(key, group.size, 10));
        } else {
            call(new Request.Wait(List.of(key + ":last_worker")), () -> {}, reply -> {});
        }
    }

    /** PyTorch polls every 10 ms. Backing off keeps a wait of minutes cheap. */
    private void poll(String key, int size, int pauseMillis) {
        main.request(new Request.Add(key, 0), () -> {}, reply -> {
            if (((Reply.Count) reply).value() == size) {
                next();
            } else {
                whileAlive(main, pauseMillis, () -> poll(key, size, Math.min(2 * pauseMillis, 500)));
            }
        });
    }

    private void startWatchdog() {
        Wire.Connection[] clone = new Wire.Connection[1];
        clone[0] = open(() -> watch(clone[0]));
    }

    private void watch(Wire.Connection clone) {
        clone.request(new Request.Check(List.of(DUMP_SIGNAL)), () -> {}, reply -> {
            if (reply == Reply.Status.READY) {
                attempt.sawDumpSignal(this);
            }
            whileAlive(clone, 1000, () -> watch(clone));
        });
    }

    private void connect() {
        script.add(() -> main = open(this::next));
        call(new Request.Add("init/", 1), () -> {}, reply -> {});
    }

    private Wire.Connection open(Runnable then) {
        Wire.Connection connection =
                wire.new Connection(this, "10.0.1." + rank / 2, plan.release().isBefore(Release.V2_4));
        open.add(connection);
        if (plan.sendsPid()) {
            connection.request(new Request.Ping(pid), () -> {}, reply -> whileAlive(connection, 0, then));
        } else {
            whileAlive(connection, 0, then);
        }
        return connection;
    }

    private void closeAll(boolean mayBeLate) {
        open.forEach(connection ->
                connection.close(mayBeLate && chance.nextInt(3) == 0 ? chance.nextInt(MOST_CLOSE_DELAY_MILLIS) : 0));
        open.clear();
    }

    private void publish(Group group, String key) {
        step(() -> {
            Wire.Connection writer = main;
            writer.request(new Request.Set(key, Blob.of(group.token)), () -> group.written(key, writer), null);
        });
    }

    private void read(Group group, String key) {
        fetch(key, () -> group.awaited(key, main), value -> attempt.readFormationKey(this, group, value));
    }

    private void fetch(String key, Runnable onArrival, Consumer<String> check) {
        call(new Request.Wait(List.of(key)), onArrival, reply -> {});
        call(
                new Request.Get(key),
                () -> {},
                reply -> check.accept(
                        new String(((Reply.Value) reply).value().toByteArray(), StandardCharsets.ISO_8859_1)));
    }

    private void meet(Group group, String name) {
        script.add(() -> group.meet(name, () -> wire.after(chance.nextInt(20), this::next)));
    }

    private void call(Request request, Runnable onArrival, Consumer<Reply> onReply) {
        script.add(() -> main.request(request, onArrival, reply -> {
            if (!stopped) {
                onReply.accept(reply);
                next();
            }
        }));
    }

    private void sleep(long millis) {
        script.add(() -> wire.after(millis, this::next));
    }

    private void step(Runnable action) {
        script.add(() -> {
            action.run();
            next();
        });
    }

    private void whileAlive(Wire.Connection connection, long millis, Runnable action) {
        wire.after(millis, () -> {
            if (!stopped && !connection.closed) {
                action.run();
            }
        });
    }

    private void next() {
        if (stopped) {
            return;
        } else if (stepsToLive-- == 0) {
            wire.after(chance.nextInt(10), () -> attempt.crashed(this));
        }
        script.remove().run();
    }
}
