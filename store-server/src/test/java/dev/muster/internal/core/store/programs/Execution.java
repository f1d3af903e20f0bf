package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.store.programs.Op.Socket;
import dev.muster.internal.core.store.programs.Server.Failure;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;

/**
 * Runs a program's processes against a server, one op at a time. The first execution draws the order. A replay keeps that
 * order wherever it can, so that the program is as lucky on Muster as it was on PyTorch's store.
 */
final class Execution {
    private final Scripts scripts;
    private final Server server;
    private final List<Actor> processes = new ArrayList<>();
    private final Map<Integer, Integer> arrivals = new HashMap<>();
    /** For each process and op, its place in the order. */
    private final int[][] turns;

    private final List<Integer> applicationTurns = new ArrayList<>();
    private final Map<Integer, Object> answers = new TreeMap<>();
    private int writes;

    private final class Actor {
        final List<Op> ops;
        final int[] itsTurns;
        int next;
        boolean begun;
        /** A poll or a connect is worth repeating only once something has changed. */
        int triedAtWrite = -1;

        Actor(List<Op> ops, int[] itsTurns) {
            this.ops = ops;
            this.itsTurns = itsTurns;
        }

        boolean canMove() {
            if (next < ops.size() && begun && isOver(this, ops.get(next))) {
                next++;
                begun = false;
                triedAtWrite = -1;
            }
            return next < ops.size() && !begun && triedAtWrite != writes;
        }

        int turn() {
            return itsTurns[next];
        }
    }

    Execution(Scripts scripts, Server server, Execution toReplay) {
        this.scripts = scripts;
        this.server = server;
        this.turns = toReplay != null
                ? toReplay.turns
                : scripts.scripts.stream().map(ops -> new int[ops.size()]).toArray(int[][]::new);
        for (int i = 0; i < turns.length; i++) {
            processes.add(new Actor(scripts.scripts.get(i), turns[i]));
        }
        if (toReplay != null) {
            applicationTurns.addAll(toReplay.applicationTurns);
        }
    }

    /** What the application read, by turn. */
    Map<Integer, Object> answers() {
        return answers;
    }

    /** Lets one process run for a stretch, so that some get far ahead. One that sleeps goes last. */
    void run(Limits limits) {
        SplittableRandom chance = new SplittableRandom(scripts.program.schedule());
        int stretch = 1 + chance.nextInt(20);
        List<Actor> ready = new ArrayList<>();
        Actor running = null;
        for (int turn = 1; ; turn++) {
            ready.clear();
            processes.stream().filter(Actor::canMove).forEach(ready::add);
            if (ready.stream().anyMatch(process -> !(process.ops.get(process.next) instanceof Op.Sleep))) {
                ready.removeIf(process -> process.ops.get(process.next) instanceof Op.Sleep);
            }
            if (ready.isEmpty()) {
                requireFinished();
                return;
            } else if (!ready.contains(running) || chance.nextInt(stretch) == 0) {
                running = ready.get(chance.nextInt(ready.size()));
            }
            Op op = running.ops.get(running.next);
            if (running.turn() == 0) {
                running.itsTurns[running.next] = turn;
                limits.see(op);
            }
            if (isApplication(op)) {
                applicationTurns.add(turn);
            }
            begin(running, op);
        }
    }

    void replay() {
        int applicationOps = 0;
        for (int writesAfterSleep = -1; ; ) {
            Actor first = null;
            for (Actor process : processes) {
                // What the application reads depends on its order, so that order is kept even if a rank is held.
                boolean due = process.canMove()
                        && (!isApplication(process.ops.get(process.next))
                                || process.turn() == applicationTurns.get(applicationOps));
                first = due && (first == null || process.turn() < first.turn()) ? process : first;
            }
            if (first != null) {
                applicationOps += isApplication(first.ops.get(first.next)) ? 1 : 0;
                begin(first, first.ops.get(first.next));
            } else if (writes == writesAfterSleep
                    || processes.stream().allMatch(process -> process.next == process.ops.size())) {
                requireFinished();
                return;
            } else {
                server.sleep(this::pollAgain);
                writesAfterSleep = ++writes;
            }
        }
    }

    private void pollAgain() {
        for (Actor process : processes) {
            if (process.triedAtWrite >= 0 && process.ops.get(process.next) instanceof Op.Poll poll) {
                begin(process, poll);
            }
        }
    }

    private static boolean isApplication(Op op) {
        return op instanceof Op.Use || op instanceof Op.Observe;
    }

    private void begin(Actor process, Op op) {
        process.begun = true;
        if (op instanceof Op.Open open) {
            process.begun = server.open(open.socket());
            if (process.begun && open.socket().counted()) {
                call(open.socket(), new Request.Add("init/", 1));
            }
        } else if (op instanceof Op.Poll poll) {
            // A master reads init/, but under Muster no rank is a master.
            long count =
                    poll.exactly() || server instanceof StockModel ? count(poll.socket(), poll.key(), 0) : poll.size();
            process.begun = poll.exactly() ? count == poll.size() : count >= poll.size();
        } else if (op instanceof Op.Close close) {
            server.close(close.socket());
        } else if (op instanceof Op.Send send) {
            server.send(send.socket(), send.request());
        } else if (op instanceof Op.Use use) {
            server.send(use.socket(), use.request());
        } else if (op instanceof Op.Arrive arrive && count(arrive.socket(), arrive.key(), 1) == arrive.size()) {
            server.send(arrive.socket(), new Request.Set(arrive.key() + ":last_worker", Blob.of("1")));
        } else if (op instanceof Op.Observe observe) {
            observe(process, observe.socket());
        } else if (op instanceof Op.Meet meet) {
            arrivals.merge(meet.point(), 1, Integer::sum);
        } else if (op instanceof Op.Sleep) {
            server.sleep(this::pollAgain);
        } else if (op instanceof Op.Reset reset) {
            server.reset(reset.groupIsAlive());
        }
        writes += process.begun ? 1 : 0;
        process.triedAtWrite = process.begun ? -1 : writes;
    }

    private boolean isOver(Actor process, Op op) {
        if (op instanceof Op.Meet meet) {
            return arrivals.get(meet.point()) == meet.count();
        } else if (op instanceof Op.Send send && !(send.request() instanceof Request.Set)) {
            Reply reply = server.receive(send.socket());
            if (send.token() != null && !new Reply.Value(Blob.of(send.token())).equals(reply)) {
                throw new Failure("rank " + send.socket().rank() + " read '" + textOf(reply) + "' in " + send.token()
                        + ": " + send.request());
            }
            return reply != null;
        } else if (op instanceof Op.Use use && !(use.request() instanceof Request.Set)) {
            Reply reply = server.receive(use.socket());
            answers.put(process.turn(), use.request() + " -> " + textOf(reply));
            return reply != null;
        }
        return true;
    }

    private void observe(Actor process, Socket socket) {
        List<String> keys = ((Reply.Keys) call(socket, new Request.ListKeys()))
                .keys().stream().filter(key -> key.startsWith("/")).toList();
        if (!keys.isEmpty()) {
            call(socket, new Request.Wait(keys));
            call(socket, new Request.MultiGet(keys));
        }
        answers.put(
                process.turn(),
                keys.stream().filter(scripts.applicationKeys::contains).sorted().toList());
    }

    private long count(Socket socket, String key, int amount) {
        return ((Reply.Count) call(socket, new Request.Add(key, amount))).value();
    }

    private Reply call(Socket socket, Request request) {
        server.send(socket, request);
        Reply reply = server.receive(socket);
        if (reply == null) {
            throw new Failure("no answer to " + request);
        }
        return reply;
    }

    private void requireFinished() {
        List<Op> stuck = processes.stream()
                .filter(process -> process.next < process.ops.size())
                .map(process -> process.ops.get(process.next))
                .toList();
        if (!stuck.isEmpty()) {
            throw new Failure("it hangs in "
                    + stuck.stream()
                            .filter(op -> !(op instanceof Op.Meet))
                            .findFirst()
                            .orElse(null));
        }
    }

    private static String textOf(Reply reply) {
        return reply instanceof Reply.Value value
                ? new String(value.value().toByteArray(), StandardCharsets.UTF_8)
                : String.valueOf(reply);
    }
}
