package dev.muster.it.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Certificates;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Five members with TLS between them and to their agents, and no store port. */
@Slow
class GuardedClusterIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void aJobOutlivesTwoOfFiveAndAStrangerIsNoMember() {
        Certificates servers = new Certificates(lab, "servers");
        Certificates nodes = new Certificates(lab, "nodes");
        List<String> own = servers.issue("127.0.0.1").flags();
        List<String> ofNode = nodes.issue("127.0.0.1").flags();
        String trust = "--tls-ca=" + servers.authority();
        Members members = Members.onLoopback(
                        lab, 5, "--port=off", own.get(0), own.get(1), trust, "--tls-client-ca=" + nodes.authority())
                .start();
        Member leader = members.leader();
        Member follower = members.followers().get(0);
        Node node = new Node(
                lab,
                Torch.newest(),
                Host.LOCAL,
                "--server=" + follower.adminAddress(),
                trust,
                ofNode.get(0),
                ofNode.get(1));
        Ranks job = node.ranksOnServer(lab, Ports.free(), 2).form("gloo", "guarded");
        assertThat(job.run("me.store.add('count', 1)")).containsExactlyInAnyOrder("1", "2");

        leader.kill();
        follower.kill();
        assertThat(job.run("me.store.add('count', 1)")).containsExactlyInAnyOrder("3", "4");
        job.finish();
        node.end().assertHealthy(2);

        // A node's certificate opens a link, but not the members' port.
        follower.wipe();
        follower.flags(ofNode.get(0), ofNode.get(1)).start();
        assertThat(follower.muster().process().awaitLine("waiting: "))
                .contains("cannot reach the member at " + members.leader().peerAddress());
    }
}
