package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.SharedHosts.Way;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;

/** {@code muster run} with no flags, where a Muster server's store port is the job's MASTER_PORT. */
class BesideASidecarIT {
    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(
            only = "2.14",
            with = {"true WRAPPED", "false WRAPPED", "true BARE", "false BARE"})
    void theGroupFormsAndTheServerHasItsStacks(Torch torch, String agentFlagAndSecondNode) {
        String[] words = agentFlagAndSecondNode.split(" ", -1);
        Way second = Way.valueOf(words[1]);
        MusterProcess muster = lab.muster().on(HOSTS.host(0)).start();
        List<Machine> nodes = List.of(HOSTS.wrapped(0, torch), HOSTS.on(1, torch, second));
        List<Console> ranks = new ArrayList<>();
        for (Machine node : nodes) {
            Console rank = node.rank(lab, "node0", muster.port(), ranks.size(), 2);
            if (Boolean.parseBoolean(words[0])) {
                rank.run("os.environ.update(TORCHELASTIC_USE_AGENT_STORE='True', TORCHELASTIC_RESTART_COUNT='0')");
            }
            rank.run("def step_of_rank_%d():\n    while not os.path.exists('seen'): time.sleep(0.01)"
                    .formatted(ranks.size()));
            ranks.add(rank);
        }

        ranks.forEach(rank -> rank.begin("me.init('gloo'); me.agree('beside')"));
        ranks.forEach(Console::value);
        ranks.forEach(rank -> rank.begin("step_of_rank_%d()".formatted(ranks.indexOf(rank))));

        assertThat(muster.metric("muster_requests_total")).isPositive();
        List<String> watched =
                second == Way.BARE ? List.of("step_of_rank_0") : List.of("step_of_rank_0", "step_of_rank_1");
        eventually().untilAsserted(() -> assertThat(functionsInStacks(muster)).containsAll(watched));
        lab.command("touch", "seen").output();
        ranks.forEach(Console::value);
        ranks.forEach(Console::finish);
    }

    private static List<String> functionsInStacks(MusterProcess muster) {
        return muster.getJson("/api/v1/stores")
                .get("stores")
                .valueStream()
                .map(store -> "/api/v1/stores/" + store.get("name").asString() + "/stacks")
                .flatMap(path -> muster.request("GET", path, "").json().findValuesAsString("function").stream())
                .toList();
    }
}
