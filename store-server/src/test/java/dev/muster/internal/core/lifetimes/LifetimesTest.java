package dev.muster.internal.core.lifetimes;

import static dev.muster.internal.testing.Rig.address;
import static dev.muster.internal.testing.Rig.formGloo;
import static java.util.concurrent.TimeUnit.DAYS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.runs.Ending.Reason;
import dev.muster.internal.testing.Client;
import dev.muster.internal.testing.Rig;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.List;
import org.junit.jupiter.api.Test;

/** How long application and launcher keys live. */
class LifetimesTest {
    private static final String RENDEZVOUS = "/torch.rendezvous.job";
    private static final String ROLE_INFO = "/none/torchelastic/role_info/0";

    private final Rig rig = new Rig(null, 0, false, "saved/");

    @Test
    void aPlainClientsKeyStaysUntilAJobHasEnded() {
        Client plain = rig.client();
        plain.set("/config", "1");
        plain.set("/saved/step", "2");
        plain.close();
        rig.pass(DAYS.toMillis(1));
        List<Client> ranks = formGloo("job", rig.workers(2));
        ranks.get(0).expect("/config", "1");
        ranks.get(0).set("/default_pg/0//saved/epoch", "3");
        ranks.forEach(Client::close);

        assertThat(((Reply.Keys) rig.client().call(new Request.ListKeys())).keys())
                .containsExactlyInAnyOrder("/saved/step", "/default_pg/0//saved/epoch");
    }

    @Test
    void whenRankZeroIsGoneSurvivorsKeepTheKeysAndNewcomersStartClean() {
        List<Client> ranks = formGloo("job", rig.workers(2));
        ranks.get(0).set("/result", "42");
        Client silentSinceBefore = rig.oldClient();
        rig.pass(1000);
        ranks.get(0).close();
        rig.pass(1000);

        ranks.get(1).expect("/result", "42");
        rig.client(ranks.get(1).pid).expect("/result", "42");
        silentSinceBefore.expect("/result", "42");
        assertThat(rig.oldClient().has("/result")).isFalse();
        assertThat(rig.worker().has("/result")).isFalse();
    }

    @Test
    void aLauncherKeepsApplicationKeysAcrossRestarts() {
        rig.client().set(ROLE_INFO, "agent");
        List<Client> ranks = formGloo("first", rig.workers(2));
        ranks.get(0).set("/epoch", "7");
        ranks.forEach(Client::close);
        formGloo("second", rig.workers(2)).get(0).expect("/epoch", "7");
    }

    @Test
    void theWorkerCountNeverFallsBelowThoseWhoAreConnected() {
        List<Client> old = formGloo("old", rig.workers(3));
        Client early = rig.worker();
        old.forEach(Client::close);
        assertThat(early.add("init/", 0)).isPositive();
        rig.driver.reset();
        assertThat(early.add("init/", 0)).isEqualTo(1);
    }

    @Test
    void aRendezvousLivesAsLongAsItsOwnAgents() {
        List<Client> agents = List.of(rig.client(), rig.client());
        agents.forEach(agent -> agent.add(RENDEZVOUS, 1));
        Client other = rig.client();
        other.set("/torch.rendezvous.other", "state");
        agents.get(0).close();
        agents.get(1).expect(RENDEZVOUS, "2");
        agents.get(1).close();

        assertThat(rig.client().has(RENDEZVOUS)).isFalse();
        other.expect("/torch.rendezvous.other", "state");
    }

    @Test
    void aStaticLaunchStartsAfreshOnceItsFirstAgentHasLeft() {
        Client first = rig.client();
        first.set(ROLE_INFO, "old");
        Client lingering = rig.client();
        lingering.expect(ROLE_INFO, "old");
        first.close();

        Client next = rig.client();
        next.set("/none/torchelastic/role_info/1", "new");
        assertThat(next.has(ROLE_INFO)).isFalse();
        lingering.expect(ROLE_INFO, "old");
    }

    @Test
    void adoptionAnswersEveryRoundWithThisStore() {
        Client agent = new Rig(null, 0, true).client();
        agent.set(RENDEZVOUS + ".0/MASTER_PORT", "41234");
        agent.expect(RENDEZVOUS + ".0/MASTER_PORT", "29500");
        agent.expect(RENDEZVOUS + ".5/MASTER_ADDR", "10.0.0.1");
    }

    @Test
    void aResetDropsLauncherAndApplicationKeysButNotAMembersOwn() {
        Client agent = rig.client();
        agent.set(RENDEZVOUS, "state");
        Client member = formGloo("job", rig.workers(2)).get(0);
        member.set("/epoch", "7");
        member.set("/saved/step", "2");
        Client waiting = rig.client();
        waiting.await("/later");

        rig.driver.reset();

        assertThat(agent.has(RENDEZVOUS)).isFalse();
        assertThat(member.has("/epoch")).isFalse();
        member.expect("/saved/step", "2");
        member.expect(address(1), "job");
        assertThat(rig.worker().has(address(1))).isFalse();
        member.set("/later", "1");
        assertThat(waiting.woke()).isTrue();
        assertThat(rig.endings()).containsExactly(Reason.RESET);
    }

    @Test
    void aConnectionCountsOnlyTheKeysThatItCanSee() {
        Client old = formGloo("old", rig.workers(3)).get(0);
        Client current = formGloo("new", rig.workers(2)).get(0);
        assertThat(old.call(new Request.NumKeys())).isEqualTo(new Reply.Count(4));
        assertThat(current.call(new Request.NumKeys())).isEqualTo(new Reply.Count(3));
    }
}
