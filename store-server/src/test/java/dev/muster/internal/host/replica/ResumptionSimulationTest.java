package dev.muster.internal.host.replica;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.core.declared.Notice;
import dev.muster.internal.net.link.Frame;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import io.netty.buffer.ByteBuf;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Frames are lost, repeated and delayed, and leaders change. Each run repeats from its seed. */
class ResumptionSimulationTest {
    private static final int SEEDS = Integer.getInteger("resumption.seeds", 60);
    private static final int AGENTS = 3;
    private static final int RANKS_EACH = 2;
    private static final int ROUNDS = 12;

    @Test
    void everyRequestTakesEffectOnceAndGetsOneReply() {
        long faults = 0;
        long quiet = 0;
        for (int seed = 0; seed < SEEDS; seed++) {
            Run run = new Run(seed, false);
            try {
                run.play();
            } catch (RuntimeException | AssertionError e) {
                throw new AssertionError("seed " + seed, e);
            }
            faults += run.faults;
            quiet += run.cluster.telemetry.counters().get("muster.requests").counters().stream()
                            .mapToLong(counter -> (long) counter.count())
                            .sum()
                    - (long) run.cluster.telemetry.loggedRequests().count();
        }
        assertThat(faults).as("broken connections and changes of leader").isGreaterThan(SEEDS * 20L);
        assertThat(quiet).as("reads that were not logged").isGreaterThan(SEEDS * 50L);
    }

    @Test
    void withoutDeduplicationItFails() {
        for (int seed = 0; seed < 5; seed++) {
            assertThatThrownBy(new Run(seed, true)::play).isInstanceOf(AssertionError.class);
        }
    }

    private static final class Run {
        final SimulatedCluster cluster;
        final Random random;
        final List<SimulatedAgent> agents = new ArrayList<>();
        final List<Client> clients = new ArrayList<>();
        final Set<Long> counts = new TreeSet<>();
        final List<String> popped = new ArrayList<>();
        long highestCount;
        int faults;

        Run(int seed, boolean appliesRepeats) {
            random = new Random(seed);
            cluster = new SimulatedCluster(SimulatedCluster.settings(0, 1 << 26, 4, appliesRepeats));
            for (int link = 1; link <= AGENTS; link++) {
                SimulatedAgent agent = new SimulatedAgent(cluster, "job", link);
                agents.add(agent);
                for (int i = 0; i < RANKS_EACH; i++) {
                    clients.add(new Client(this, agent, clients.size()));
                }
            }
        }

        void play() {
            for (int step = 0; !clients.stream().allMatch(Client::isDone); step++) {
                assertThat(step)
                        .as("steps until every client has had its replies")
                        .isLessThan(1_000_000);
                step();
            }
            agents.forEach(SimulatedAgent::reconnect);
            for (int i = 0; i < 3; i++) {
                while (cluster.runTask() || cluster.commit() || agents.stream().anyMatch(SimulatedAgent::exchange)) {
                    agents.stream().filter(agent -> agent.connection().isOver()).forEach(SimulatedAgent::reconnect);
                }
                cluster.pass(1000);
            }
            cluster.requireAllAlike();
            assertThat(counts)
                    .containsExactlyElementsOf(LongStream.rangeClosed(1, (long) clients.size() * ROUNDS)
                            .boxed()
                            .toList());
            assertThat(popped).doesNotHaveDuplicates().hasSize(clients.size() * ROUNDS);
            for (Client client : clients) {
                assertThat(client.agent.repliesOf(client.stream).readableBytes())
                        .as("surplus replies")
                        .isZero();
            }
            for (SimulatedAgent agent : agents) {
                assertThat(agent.heard)
                        .filteredOn(frame -> frame instanceof Frame.Tell tell && tell.notice() instanceof Notice.Seated)
                        .hasSize(RANKS_EACH);
                assertThat(agent.heard)
                        .noneMatch(frame -> frame instanceof Frame.Farewell || frame instanceof Frame.Close);
            }
            assertThat(cluster.leader().job("job").links())
                    .as("all is forgotten once it is acknowledged")
                    .allMatch(link -> link.owed().isEmpty());
        }

        private void step() {
            SimulatedAgent agent = pick(agents);
            int choice = random.nextInt(1000);
            if (choice < 200) {
                pick(clients).proceed();
            } else if (choice < 450) {
                pick(agent.connections).deliverUp(random.nextInt(10) == 0);
            } else if (choice < 700) {
                agent.connection().deliverDown(random.nextInt(10) == 0);
            } else if (choice < 880) {
                cluster.runTask();
            } else if (choice < 950) {
                cluster.commit();
            } else if (choice < 965) {
                cluster.pass(random.nextInt(3));
                cluster.hasLease = random.nextInt(5) > 0;
            } else if (choice < 985) {
                if (agent.connection().isOver()) {
                    agent.reconnect();
                }
            } else if (choice < 990) {
                cluster.catchUp(random.nextInt(3));
            } else if (choice < 992) {
                cluster.restart(random.nextInt(3));
            } else {
                fault(agent);
            }
        }

        private void fault(SimulatedAgent agent) {
            faults++;
            switch (random.nextInt(5)) {
                case 0 -> cluster.elect(random.nextInt(3), random.nextBoolean());
                case 1, 2 -> pick(agent.connections).endAtServer();
                default -> agent.reconnect();
            }
        }

        private <T> T pick(List<T> items) {
            return items.get(random.nextInt(items.size()));
        }
    }

    /** It sends its next request once it has had its last reply, as PyTorch does, and checks each reply. */
    private static final class Client {
        final Run run;
        final SimulatedAgent agent;
        final int stream;
        private final ArrayDeque<Runnable> program = new ArrayDeque<>();
        private final StringBuilder appended = new StringBuilder();
        private Consumer<ByteBuf> awaited;

        Client(Run run, SimulatedAgent agent, int rank) {
            this.run = run;
            this.agent = agent;
            this.stream = agent.join(rank, AGENTS * RANKS_EACH);
            for (int round = 0; round < ROUNDS; round++) {
                plan(rank + "/" + round, round);
            }
        }

        boolean isDone() {
            return program.isEmpty() && awaited == null;
        }

        void proceed() {
            if (awaited != null && agent.repliesOf(stream).isReadable()) {
                Consumer<ByteBuf> check = awaited;
                awaited = null;
                try {
                    check.accept(agent.repliesOf(stream));
                } catch (IndexOutOfBoundsException | IllegalArgumentException | ArithmeticException e) {
                    throw new AssertionError("a reply is not the one that was due", e);
                }
            } else if (awaited == null && !agent.isHeld(stream) && !program.isEmpty()) {
                program.remove().run();
            }
        }

        private void plan(String item, int round) {
            String own = "/own/" + item.charAt(0);
            program.add(() -> ask(new Request.Add("/n", 1), reply -> {
                long count = reply.readLongLE();
                assertThat(run.counts.add(count))
                        .as("count %d is given out once", count)
                        .isTrue();
                run.highestCount = Math.max(run.highestCount, count);
            }));
            program.add(() -> {
                String tail = item.repeat(round == 5 ? 50_000 : 1);
                appended.append(tail);
                agent.request(stream, new Request.Append(own, Blob.of(tail)));
            });
            program.add(() -> ask(
                    new Request.Get(own),
                    reply -> assertThat(valueIn(reply).contentEquals(appended))
                            .as("its own appends")
                            .isTrue()));
            program.add(() -> {
                long least = run.highestCount;
                ask(
                        new Request.Add("/n", 0),
                        reply -> assertThat(reply.readLongLE())
                                .as("a read after an add")
                                .isGreaterThanOrEqualTo(least));
            });
            program.add(() -> agent.request(stream, new Request.QueuePush("/queue", Blob.of(item))));
            program.add(() -> ask(
                    new Request.Barrier("/barrier/" + round, AGENTS * RANKS_EACH),
                    reply -> assertThat(reply.readByte()).isZero()));
            program.add(() -> ask(
                    new Request.Wait(List.of("/queue")),
                    reply -> assertThat(reply.readByte()).isZero()));
            program.add(() -> ask(new Request.QueuePop("/queue"), reply -> {
                assertThat(reply.readLongLE())
                        .as("the item that it was woken for is there")
                        .isPositive();
                run.popped.add(valueIn(reply));
            }));
        }

        private void ask(Request request, Consumer<ByteBuf> check) {
            agent.request(stream, request);
            awaited = check;
        }

        private static String valueIn(ByteBuf reply) {
            return reply.readString(Math.toIntExact(reply.readLongLE()), StandardCharsets.UTF_8);
        }
    }
}
