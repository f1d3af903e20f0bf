package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.lifetimes.Launches;
import dev.muster.internal.core.store.Command;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/** Any request on any kind of key, in no sensible order. At the end everyone leaves, and the store is reset. */
final class RandomCommands {
    private static final List<String> KEYS = List.of(
            "/a",
            "/b",
            "/queue",
            "/default_pg/0//a",
            "/exception_dump",
            "/default_pg/0//cpu//0/0",
            "/default_pg/0//cpu//0/1",
            "/default_pg/0//cuda//0",
            "/default_pg/0//1//cuda//0",
            "/0//cpu//0/0",
            "/0//abacus//0",
            "/helper/0//cpu//0/0",
            "/0/0/rank_0",
            "/0/0/0",
            "/default_pg/store_based_barrier_key:0",
            "/default_pg/store_based_barrier_key:0:last_worker",
            "/none/torchelastic/role_info/0",
            "/none/torchelastic/role_info/1",
            "/torch.rendezvous.a.0/MASTER_PORT",
            "/torch.rendezvous.b.0/MASTER_PORT");

    private RandomCommands() {}

    static List<Command> draw(SplittableRandom chance, int count) {
        List<Command> commands = new ArrayList<>();
        List<Long> open = new ArrayList<>();
        long now = 0;
        for (long step = 1; step <= count; step++) {
            now += chance.nextInt(10) == 0 ? chance.nextInt(6000) : 1;
            int draw = chance.nextInt(100);
            if (open.isEmpty() || (draw < 15 && open.size() < 7)) {
                open.add(step);
                commands.add(new Command.Connect(
                        now, step, "10.0.0.2", (int) step, new Launches.Endpoint("10.0.0.1", 29500)));
                List<Request> opening = List.of(
                        new Request.Validate(), new Request.Ping(1 + chance.nextInt(4)), new Request.Add("init/", 1));
                for (Request request : opening) {
                    if (chance.nextInt(3) > 0) {
                        commands.add(new Command.Receive(now, step, request, 0));
                    }
                }
            } else if (draw < 22) {
                commands.add(new Command.Disconnect(now, open.remove(chance.nextInt(open.size()))));
            } else if (draw == 22) {
                commands.add(new Command.Reset(now));
            } else {
                commands.add(new Command.Receive(
                        now, open.get(chance.nextInt(open.size())), request(chance), chance.nextInt(2000)));
            }
        }
        for (long connection : open) {
            commands.add(new Command.Disconnect(now, connection));
        }
        commands.add(new Command.Reset(now));
        return commands;
    }

    private static Request request(SplittableRandom chance) {
        String key = KEYS.get(chance.nextInt(chance.nextBoolean() ? 3 : KEYS.size()));
        List<String> keys = List.of(key, KEYS.get(chance.nextInt(KEYS.size())));
        Blob value = Blob.of(chance.nextBoolean() ? "7" : "x".repeat(chance.nextInt(2000)));
        return switch (chance.nextInt(18)) {
            case 0, 1, 2 -> new Request.Set(key, value);
            case 3, 4, 5 -> new Request.Wait(List.of(key));
            case 6 -> new Request.Wait(keys);
            case 7 -> new Request.Get(key);
            case 8 -> new Request.Add(key, chance.nextInt(2));
            case 9 -> new Request.Check(keys);
            case 10 -> new Request.DeleteKey(key);
            case 11 -> new Request.Append(key, value);
            case 12 ->
                chance.nextBoolean() ? new Request.MultiGet(keys) : new Request.MultiSet(keys, List.of(value, value));
            case 13 -> new Request.QueuePush(key, value);
            case 14 -> new Request.QueuePop(key);
            case 15 -> new Request.Barrier(key, chance.nextInt(4));
            case 16 -> new Request.CompareSet(key, Blob.EMPTY, value);
            default -> chance.nextInt(4) == 0 ? new Request.ListKeys() : new Request.CancelWait();
        };
    }
}
