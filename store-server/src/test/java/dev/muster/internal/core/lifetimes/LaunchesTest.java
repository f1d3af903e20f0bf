package dev.muster.internal.core.lifetimes;

import static dev.muster.internal.testing.Transcript.play;

import dev.muster.internal.testing.Client;
import dev.muster.internal.testing.Rig;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LaunchesTest {
    @Test
    void onlyOneRendezvousAtATimeIsAdopted() {
        play("""
            muster --adopt-workers
            first, second connect
            first gets /torch.rendezvous.a.0/MASTER_PORT -> 29500
            second sets /torch.rendezvous.b.0/MASTER_PORT = 41234
            second gets /torch.rendezvous.b.0/MASTER_PORT -> 41234
            findings -> port-shared: second
            first, second leave
            third connects
            third gets /torch.rendezvous.b.0/MASTER_PORT -> 29500
            """);
    }

    @Test
    void anObserverDoesNotKeepALaunchAlive() {
        play("""
            agent, page connect
            agent sets /torch.rendezvous.a
            page lists keys
            page gets /torch.rendezvous.a -> agent
            agent leaves
            next connects
            next checks /torch.rendezvous.a -> no
            """);
    }

    @ParameterizedTest
    @ValueSource(strings = {"012", "021", "102", "120", "201", "210", "0012", "2010", "1200"})
    void staticNodesThatAreReplacedInAnyOrderConverge(String order) {
        Rig rig = new Rig();
        List<String> announcements = IntStream.range(0, 3)
                .mapToObj(node -> "/none/torchelastic/role_info/" + node)
                .toList();
        Client[] agents = {rig.worker(), rig.worker(), rig.worker()};
        IntStream.range(0, 3).forEach(node -> agents[node].set(announcements.get(node), "old"));
        announcements.forEach(key -> agents[0].expect(key, "old"));

        order.chars().map(digit -> digit - '0').forEach(node -> {
            agents[node].close();
            agents[node] = rig.worker();
            agents[node].set(announcements.get(node), "new");
        });

        announcements.forEach(key -> agents[0].expect(key, "new"));
        agents[0].set("/none/torchelastic/assigned_ranks/2", "ranks");
        agents[2].expect("/none/torchelastic/assigned_ranks/2", "ranks");
    }
}
