package dev.muster.internal.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.agent.Destination.Left;
import dev.muster.internal.agent.Destination.Taken;
import dev.muster.internal.declared.Declaration.Address;
import dev.muster.internal.server.Stores;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DestinationsTest {
    /** A rank, its launcher and the command. */
    private static final List<Long> LINE = List.of(30L, 20L, 10L);

    private static final Taken OWN = new Taken("node-a-cmd", new Address("localhost:29500", "cmd"));

    @ParameterizedTest
    @ValueSource(strings = {"localhost", "LOCALHOST.", " 127.0.0.1 ", "127.0.1.1", "::1", "[::1]", "0.0.0.0"})
    void everySpellingOfLoopbackIsTheCommandsOwn(String host) {
        assertThat(embedded("").ofRank(Requests.at(host, "size=4"), LINE, pid -> false, there -> false))
                .isEqualTo(OWN);
        assertThat(shared("").ofRank(Requests.at(host, "size=4"), LINE, pid -> false, there -> false))
                .isEqualTo(OWN);
    }

    @Test
    void groupsOnStoresOfTheirOwnAreOneRunOnlyIfNothingTellsThemApart() {
        Function<String, Taken> onFile = words ->
                shared("").ofOwnStore(Requests.at("", "role=own_store store=file:///nfs/a size=4 " + words), LINE);

        assertThat(onFile.apply("rank=0 file=7 init=1"))
                .isEqualTo(onFile.apply("rank=3 file=7 init=1"))
                .isNotEqualTo(onFile.apply("rank=3 file=8 init=1"))
                .isNotEqualTo(onFile.apply("rank=3 file=7 init=2"));
        assertThat(onFile.apply("file=7 init=1").job()).isEqualTo("file----nfs-a");
        assertThat(onFile.apply("file=7 init=1 LOCAL_WORLD_SIZE=4 WORLD_SIZE=4").job())
                .isEqualTo("node-a-cmd");
    }

    @Test
    void anMpiGroupSpansTheSchedulersJobOrElseStaysWithItsCommand() {
        StoreRequest request = Requests.at("", "role=own_store store=MPI size=4 init=1");

        assertThat(shared("SLURM_JOB_ID=77").ofOwnStore(request, LINE))
                .isEqualTo(new Taken("77", new Address("MPI", "init 1 of 4 ")));
        assertThat(shared("").ofOwnStore(request, LINE).address().scope()).startsWith("cmd");
    }

    @Test
    void anotherAddressIsOwnOnlyIfTheWorldIsLocal() {
        String launcher = " MASTER_ADDR=node-a MASTER_PORT=29500 LOCAL_WORLD_SIZE=4 WORLD_SIZE=";

        assertThat(rank(embedded(""), "node-a", "size=4" + launcher + 4)).isEqualTo(OWN);
        assertThat(rank(embedded(""), "node-a", "size=1")).isEqualTo(OWN);
        assertThat(rank(embedded(""), "node-a", "size=8" + launcher + 8)).isInstanceOf(Left.class);
        assertThat(rank(embedded(""), "node-b", "size=4" + launcher + 4)).isInstanceOf(Left.class);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "RANK=0 WORLD_SIZE=4",
                "RANK=1 WORLD_SIZE=2",
                "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0",
                "SLURM_NTASKS=4 SLURM_PROCID=3",
                "OMPI_COMM_WORLD_SIZE=4",
                "PMI_SIZE=2"
            })
    void oneCommandOfManySharesLoopbackWithItsNode(String variables) {
        assertThat(rank(embedded(variables), "localhost", "size=4")).isInstanceOf(Left.class);
        assertThat(rank(shared(variables), "localhost", "size=4"))
                .isEqualTo(new Taken("localhost-29500-net", new Address("localhost:29500", "net")));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"WORLD_SIZE=4", "RANK=0 WORLD_SIZE=1", "SLURM_NTASKS=4 SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=3"
            })
    void variablesThatCannotMeanThisWorldChangeNothing(String variables) {
        assertThat(rank(embedded(variables), "localhost", "size=4")).isEqualTo(OWN);
    }

    @Test
    void laterRanksGoWhereTheFirstWent() {
        Destinations destinations = embedded("");

        Destination first = destinations.ofRank(Requests.at("localhost", "size=2"), LINE, pid -> true, there -> false);

        assertThat(first).isInstanceOf(Left.class);
        assertThat(rank(destinations, "127.0.0.1", "size=2")).isEqualTo(first);
        assertThat(rank(destinations, "127.0.0.1", "size=1")).isEqualTo(OWN);
    }

    @Test
    void theJobIsTheFlagThenTheSchedulersThenTheAddress() {
        Node inSlurm = node("SLURM_JOB_ID=4711");
        Address address = new Address("node-b:29500", "");

        assertThat(rank(new Destinations(inSlurm, true, "sweep"), "Node-B", "size=2"))
                .isEqualTo(new Taken("sweep", address));
        assertThat(rank(new Destinations(inSlurm, true, null), "node-b", "size=2"))
                .isEqualTo(new Taken("4711", address));
        assertThat(rank(shared(""), "node-b", "size=2")).isEqualTo(new Taken("node-b-29500", address));
    }

    @Test
    void anyAddressOrIdMakesAValidName() {
        assertThat(shared("PBS_JOBID=12[3].pbs").ownJob()).isEqualTo("12-3-.pbs");
        for (String host : List.of("fd00::7", "_".repeat(400), "a b\n/?&")) {
            assertThat(((Taken) rank(shared(""), host, "size=2")).job()).matches(Stores.NAME);
        }
    }

    @Test
    void workersFollowTheirLauncherThoughTheirWorldIsLocalForNow() {
        String local = "size=2 MASTER_ADDR=node-a MASTER_PORT=29500 LOCAL_WORLD_SIZE=2 WORLD_SIZE=2";
        for (Destinations destinations : List.of(embedded(""), shared(""))) {
            Destination launchers = destinations.ofLauncher(Requests.at("head", "nodes=4"), 20);
            destinations.ofWorkers(new Endpoint("node-a", 29500), 20, launchers);

            assertThat(rank(destinations, "node-a", local))
                    .isEqualTo(
                            launchers instanceof Left
                                    ? launchers
                                    : new Taken("head-29500", new Address("node-a:29500", "")));
        }
    }

    @Test
    void aLauncherOfOneNodeOwnsItsAddressEvenInsideSlurm() {
        Destinations destinations = embedded("SLURM_STEP_NUM_TASKS=2");

        assertThat(destinations.ofLauncher(Requests.at("node-a", "nodes=1"), 20))
                .isEqualTo(ofFamily(20));
        assertThat(rank(destinations, "node-a", "size=2")).isEqualTo(ofFamily(20));
    }

    @Test
    void anMpirunThatSpansHostsIsLeftAlone() {
        assertThat(rank(shared(""), "node-a", "size=4 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=2"))
                .isInstanceOf(Left.class);
        assertThat(rank(shared(""), "node-a", "size=4 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=4"))
                .isEqualTo(OWN);
    }

    @Test
    void aGuestFindsOnlyWhatARankHasAskedFor() {
        Destinations destinations = shared("");
        assertThat(destinations.ofGuest(new Endpoint("localhost", 29500), LINE)).isNull();

        rank(destinations, "localhost", "size=2");

        assertThat(destinations.ofGuest(new Endpoint("127.0.0.1", 29500), LINE)).isEqualTo(OWN);
        assertThat(destinations.ofGuest(new Endpoint("node-a.example", 29500), LINE))
                .isEqualTo(OWN);
        assertThat(destinations.ofGuest(new Endpoint("localhost", 29501), LINE)).isNull();
    }

    @Test
    void twoWholeWorldsOfOneCommandOnOnePortStayApart() {
        Destinations destinations = embedded("");
        StoreRequest request = Requests.at("localhost", "size=2");
        destinations.ofLauncher(Requests.at("localhost", "nodes=1"), 20);
        destinations.spawning(21, 2);

        assertThat(destinations.ofRank(request, List.of(31L, 21L, 10L), pid -> false, there -> false))
                .isEqualTo(ofFamily(21));
        assertThat(destinations.ofRank(request, LINE, pid -> false, there -> false))
                .isEqualTo(ofFamily(20));
        assertThat(destinations.ofGuest(request.endpoint(), List.of(21L, 10L))).isEqualTo(ofFamily(21));
    }

    @Test
    void twoSpawnsThatEachStartHalfAWorldMeet() {
        Destinations destinations = embedded("");
        destinations.spawning(20, 2);

        assertThat(rank(destinations, "localhost", "size=4")).isEqualTo(OWN);
    }

    @Test
    void commandsThatAreGivenOneJobShareLoopbackUnlessEachStartsAWholeWorld() {
        Destinations destinations = new Destinations(node(""), true, "x");
        destinations.spawning(20, 4);

        assertThat(rank(destinations, "localhost", "size=2"))
                .isEqualTo(new Taken("x", new Address("localhost:29500", "net")));
        assertThat(rank(destinations, "localhost", "size=4"))
                .isEqualTo(new Taken("x", new Address("localhost:29500", "cmd.20")));
    }

    @Test
    void aLoneSpawnOfHalfAWorldIsLeftAlone() {
        Destinations destinations = embedded("");
        destinations.spawning(20, 2);

        assertThat(destinations.ofRank(Requests.at("localhost", "size=4"), LINE, pid -> pid == 20, there -> false))
                .isInstanceOf(Left.class);
    }

    @Test
    void theNodesNameFollowsLoopbackOnlyWhileThatForms() {
        Destinations destinations = embedded("");
        rank(destinations, "localhost", "size=2");
        rank(destinations, "localhost", "size=4");

        assertThat(destinations.ofRank(Requests.at("node-b", "size=2"), LINE, pid -> false, OWN::equals))
                .isInstanceOf(Left.class);
        assertThat(destinations.ofRank(Requests.at("node-a.example", "size=2"), LINE, pid -> false, OWN::equals))
                .isEqualTo(OWN);
        assertThat(rank(destinations, "node-a.example", "size=4")).isInstanceOf(Left.class);
    }

    @Test
    void loopbackFollowsTheNodesNameAndNoOther() {
        for (Destinations destinations : List.of(embedded(""), shared(""))) {
            Destination named = rank(destinations, "node-a.example", "size=2");
            rank(destinations, "node-b", "size=4");

            assertThat(rank(destinations, "localhost", "size=2")).isEqualTo(named);
            assertThat(rank(destinations, "localhost", "size=4")).isEqualTo(OWN);
        }
    }

    private static Taken ofFamily(long pid) {
        return new Taken(OWN.job(), new Address("localhost:29500", "cmd." + pid));
    }

    private static Destination rank(Destinations destinations, String host, String fields) {
        return destinations.ofRank(Requests.at(host, fields), LINE, pid -> false, there -> false);
    }

    private static Destinations embedded(String variables) {
        return new Destinations(node(variables), false, null);
    }

    private static Destinations shared(String variables) {
        return new Destinations(node(variables), true, null);
    }

    private static Node node(String variables) {
        return new Node("node-a.example", "net", "cmd", Requests.fields(variables));
    }
}
