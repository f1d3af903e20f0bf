package dev.muster.internal.core.declared;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.store.Command;
import dev.muster.internal.core.store.Effect;
import dev.muster.internal.core.store.Store;
import dev.muster.internal.core.store.StoreSettings;
import dev.muster.internal.core.store.StoreView;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.diagnosis.Diagnosis;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.testing.Driver;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Whatever agents say and clients send, in whatever order. Each job repeats from its seed. */
class RandomJobsTest {
    private static final int SEEDS = Integer.getInteger("jobs.seeds", 80);
    private static final List<String> KEYS = List.of(
            "init/",
            "/n",
            "/default_pg/n",
            "/default_pg/0//cpu//0/0",
            "/default_pg/0//cpu//0/1",
            "/default_pg/0//cuda//0",
            "/default_pg/0//1//cuda//0",
            "/default_pg/0/0/rank_0",
            "/default_pg/0/0/0",
            "/default_pg/exception_dump",
            "/default_pg/store_based_barrier_key:0",
            "/torch.rendezvous.id",
            "/id/torchelastic/role_info/0",
            "/id/torchelastic/role_info/1");

    @Test
    void aStoreNeverThrowsReadsBackAlikeAndEndsEmpty() {
        Set<String> seen = new TreeSet<>();
        for (int seed = 0; seed < SEEDS; seed++) {
            try {
                new RandomJob(seed, seen).play();
            } catch (RuntimeException | AssertionError e) {
                throw new AssertionError("seed " + seed, e);
            }
        }
        assertThat(seen)
                .as("the jobs reached the rare branches")
                .contains("CutOff", "Declined", "Refused", "Refuse", "Fenced")
                .contains("quiet GET", "quiet WAIT", "quiet CHECK", "quiet ADD", "quiet MULTI_GET", "quiet LIST_KEYS")
                .contains("launch-mismatch", "duplicate-rank", "lost-worker", "missing-rank", "stale-worker");
    }

    @Test
    void onlyTheNewestEndedRunsRememberWhoCame() {
        RandomJob job = new RandomJob(0, new TreeSet<>());
        Agent agent = new Agent(1, "10.0.0.1", "node");
        for (int id = 1; id <= 8 * 120; id++) {
            Declaration rank = new Declaration(
                    Declaration.Role.RANK,
                    new Declaration.Address("node:1", ""),
                    Declaration.Hosting.HOSTED_ELSEWHERE,
                    id % 8,
                    8,
                    id,
                    id,
                    false,
                    "",
                    Declaration.Expectation.NONE);
            job.store.apply(new Command.Hear(0, agent, new Statement.Declare(id, rank), false, 0));
            job.store.apply(new Command.Hear(0, agent, new Statement.Release(id), false, 0));
        }
        StoreView view = job.store.view();
        assertThat(view.historyCut()).isTrue();
        assertThat(view.history()).hasSize(100).allMatch(run -> run.roster().isFull());
        assertThat(view.history().stream().filter(run -> !run.roster().entries().isEmpty()))
                .extracting(StoreView.Run::number)
                .hasSize(32)
                .endsWith(120L);
    }

    private static final class RandomJob {
        private final Random random;
        private final Set<String> seen;
        private final StoreSettings settings;
        private final long limitBytes;
        private final Store store;

        /** As a follower, it never sees a read that the leader could answer by a peek. */
        private final Store unread;

        private final List<Agent> agents = new ArrayList<>();
        private final Map<Integer, Agent> declarations = new LinkedHashMap<>();
        private final Map<Long, Agent> connections = new LinkedHashMap<>();
        private Store copy;
        private long now;
        private int lastId;

        RandomJob(int seed, Set<String> seen) {
            this.random = new Random(seed);
            this.seen = seen;
            this.settings = new StoreSettings(true, null, seed % 2 * 5000L, 0, List.of(), false, 100, 10, 6);
            this.limitBytes = seed % 5 == 4 ? 65_536 : Driver.LIMIT_BYTES;
            this.store = Store.declared(settings, limitBytes, limitBytes);
            this.unread = Store.declared(settings, limitBytes, limitBytes);
            this.copy = Store.declared(settings, limitBytes, limitBytes);
        }

        void play() {
            agents.addAll(List.of(newAgent(), newAgent()));
            for (int step = 0; step < 400; step++) {
                step();
                if (step % 10 == 0) {
                    copy = Store.fromBytes(copy.toBytes(), settings, limitBytes, limitBytes);
                    assertThat(copy.view()).isEqualTo(store.view());
                    assertThat(unread.view()).isEqualTo(store.view());
                    Diagnosis.of("job", store.view(), random.nextInt(2) * 3000L)
                            .forEach(finding -> seen.add(finding.kind().label()));
                }
            }
            List.copyOf(agents).forEach(this::lose);
            assertThat(copy.toBytes()).isEqualTo(store.toBytes());
            assertThat(store.usedBytes()).isZero();
            assertThat(store.view().runs()).isEmpty();
            assertThat(store.nextDeadlineMillis()).isEqualTo(Timers.NEVER);
        }

        private void step() {
            int choice = random.nextInt(200);
            if (choice < 25 || declarations.isEmpty()) {
                declarations.put(++lastId, pick(agents));
                say(new Statement.Declare(lastId, declaration()));
                attach(lastId);
            } else if (choice < 30) {
                attach(pick(List.copyOf(declarations.keySet())));
            } else if (choice < 55) {
                say(statement(pick(List.copyOf(declarations.keySet()))));
            } else if (choice < 65) {
                // Polls less than half a second apart are not all logged, which blurs when the last one was.
                now += 500 + random.nextInt(2500);
                apply(new Command.Tick(now));
            } else if (choice == 65) {
                apply(new Command.Reset(now));
            } else if (choice == 66) {
                lose(pick(agents));
                agents.add(newAgent());
            } else if (choice < 70) {
                apply(choice == 67 ? new Command.Interrupt(now) : new Command.Proceed(now));
            } else if (!connections.isEmpty()) {
                long connection = pick(List.copyOf(connections.keySet()));
                if (choice < 85) {
                    disconnect(connection);
                } else {
                    Request request = request();
                    for (int times = 1 + random.nextInt(2); times > 0; times--) {
                        apply(new Command.Receive(now, connection, request, 0));
                    }
                }
            }
        }

        private Declaration declaration() {
            int size = 1 + random.nextInt(3);
            int process = random.nextInt(8);
            return new Declaration(
                    random.nextInt(3) > 0 ? Declaration.Role.RANK : pick(List.of(Declaration.Role.values())),
                    new Declaration.Address(random.nextInt(5) == 0 ? "nœud:1" : "node:1", ""),
                    pick(List.of(Declaration.Hosting.values())),
                    random.nextInt(size),
                    size,
                    process,
                    process,
                    random.nextInt(4) == 0,
                    "npu",
                    new Declaration.Expectation(pick(List.of("", "Slurm")), random.nextInt(3), 3, 0, 2));
        }

        private Statement statement(int id) {
            return switch (random.nextInt(10)) {
                case 0 -> new Statement.Raised(id, "naïve");
                case 1 -> new Statement.Restart(id);
                case 2, 3, 4 -> new Statement.Release(id);
                default -> new Statement.Leave(id, pick(List.of(Exit.values())), "错误");
            };
        }

        private Request request() {
            String key = pick(KEYS);
            return switch (random.nextInt(16)) {
                case 0, 1, 2 -> new Request.Set(key, Blob.of("1"));
                case 3, 4 ->
                    new Request.Wait(IntStream.rangeClosed(0, random.nextInt(2))
                            .mapToObj(i -> pick(KEYS))
                            .toList());
                case 5, 6 -> new Request.Get(key);
                case 7 -> new Request.Add(key, random.nextInt(2));
                case 8 -> new Request.DeleteKey(key);
                case 9 -> new Request.Barrier(key, 2);
                case 10 -> random.nextBoolean() ? new Request.QueuePush(key, Blob.EMPTY) : new Request.QueuePop(key);
                case 11 -> new Request.MultiGet(List.of(key, pick(KEYS)));
                case 12 -> new Request.Append(key, Blob.of("x"));
                case 13 -> new Request.Check(List.of(key));
                case 14 -> random.nextBoolean() ? new Request.QueueLen(key) : new Request.NumKeys();
                default -> pick(List.of(new Request.Validate(), new Request.Ping(7), new Request.ListKeys()));
            };
        }

        private Agent newAgent() {
            return new Agent(++lastId, "10.0.0.1", "nœud" + lastId);
        }

        private void say(Statement statement) {
            apply(new Command.Hear(
                    now,
                    declarations.get(statement.declaration()),
                    statement,
                    ErrorTexts.isFollowOn(statement.error()),
                    0));
        }

        private void attach(int declaration) {
            connections.put((long) ++lastId, declarations.get(declaration));
            apply(new Command.Attach(now, lastId, declarations.get(declaration), declaration));
        }

        private void disconnect(long connection) {
            connections.remove(connection);
            apply(new Command.Disconnect(now, connection));
        }

        /** A stream that still has input to serve outlives its link, so either order occurs. */
        private void lose(Agent agent) {
            List<Long> its = connections.keySet().stream()
                    .filter(id -> connections.get(id).equals(agent))
                    .toList();
            int before = random.nextInt(its.size() + 1);
            its.subList(0, before).forEach(this::disconnect);
            apply(new Command.LoseAgent(now, agent.id()));
            its.subList(before, its.size()).forEach(this::disconnect);
            declarations.values().removeIf(agent::equals);
            agents.remove(agent);
        }

        private void apply(Command command) {
            List<Effect> effects = store.apply(command);
            assertThat(copy.apply(command)).isEqualTo(effects);
            assertThat(copy.usedBytes()).isEqualTo(store.usedBytes());
            assertThat(peekOrApply(command)).isEqualTo(effects);
            for (Effect effect : effects) {
                Object what = effect instanceof Effect.Tell tell
                        ? tell.notice()
                        : effect instanceof Effect.Report report ? report.event() : effect;
                seen.add(what.getClass().getSimpleName());
            }
        }

        private List<Effect> peekOrApply(Command command) {
            if (command instanceof Command.Receive receive) {
                byte[] before = random.nextInt(20) == 0 ? unread.toBytes() : null;
                Reply reply = unread.peek(receive.connection(), receive.request(), now);
                if (before != null) {
                    assertThat(unread.toBytes()).as("the state after a peek").isEqualTo(before);
                }
                if (reply != null) {
                    seen.add("quiet " + receive.request().operation());
                    return List.of(new Effect.Send(receive.connection(), reply));
                }
            }
            return unread.apply(command);
        }

        private <T> T pick(List<T> choices) {
            return choices.get(random.nextInt(choices.size()));
        }
    }
}
