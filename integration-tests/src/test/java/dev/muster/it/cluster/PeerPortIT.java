package dev.muster.it.cluster;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Lan;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Who gets past the peer port of a server with default flags. */
@Slow
class PeerPortIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void onlyMembersDoAndANewcomerOnceItIsInvited() {
        Lan lan = new Lan(lab);
        Members members = new Members(lab, List.of(lan.newHost(), lan.newHost(), lan.newHost()));
        members.all().forEach(Member::withDefaultAccess);
        Member old = members.start().followers().get(0);
        Member fresh =
                members.substitute(old, lan.newHost()).withDefaultAccess().start();

        fresh.muster()
                .process()
                .awaitLine("it knows no member at " + fresh.host().address());
        members.allBut(fresh).get(0).cluster("replace", old.peerAddress(), fresh.peerAddress());

        fresh.awaitReady();
    }

    @Test
    void soDoesAMemberWhoseHostVanishedAndWhoseNameLeadsToAnotherAddressNow() throws IOException {
        Lan lan = new Lan(lab);
        Members members = new Members(lab, List.of(lan.newHost(), lan.newHost(), lan.newHost()));
        Path hosts = lab.directory().resolve("hosts");
        for (Member member : members.all()) {
            member.named("member-" + members.all().indexOf(member))
                    .withDefaultAccess()
                    .jvm("-Djdk.net.hosts.file=" + hosts);
        }
        Files.write(hosts, namesOf(members));
        Member moved = members.start().followers().get(0);

        lan.cut(moved.host(), members.allBut(moved).stream().map(Member::host).toList());
        moved.kill();
        moved.moveTo(lan.newHost());
        Files.write(hosts, namesOf(members));

        moved.start().awaitReady();
    }

    private static List<String> namesOf(Members members) {
        return members.all().stream()
                .map(member ->
                        member.host().address() + " member-" + members.all().indexOf(member))
                .toList();
    }

    @Test
    void neitherDoesAnotherUserOfAMembersHostNorAnybodyAtALoneServer() {
        Host host = new Lan(lab).newHost();
        Member lone = new Members(lab, List.of(host)).start().get(0);
        String lonePort = lab.command(Requires.program("ss"), "--listening", "--tcp", "--numeric")
                .on(host)
                .output()
                .replaceFirst("(?s).*127\\.0\\.0\\.1]?:(\\d+).*", "$1");
        String peers = "--peers=127.0.0.1:" + lonePort + ",127.0.0.1:29591,127.0.0.1:29592";

        lab.muster("--data-dir", lab.scratch(), "--peer-port=29591", peers)
                .on(host)
                .withDefaultAccess()
                .start();
        MusterProcess other = lab.muster("--data-dir", lab.scratch().resolve("data"), "--peer-port=29592", peers)
                .on(host.asUser(61_004))
                .withDefaultAccess()
                .start();

        eventually()
                .untilAsserted(() -> assertThat(other.log()).contains("it has no --peers", "it runs as another user"));
        lone.awaitReady();
    }
}
