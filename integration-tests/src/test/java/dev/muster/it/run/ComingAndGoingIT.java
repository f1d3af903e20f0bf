package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Ranks, clones and onlookers that come and go in a healthy run, which has to stay one run. */
class ComingAndGoingIT {
    @RegisterExtension
    static final SharedNodes nodes = new SharedNodes();

    @RegisterExtension
    final Lab lab = new Lab();

    private final int port = Ports.free();

    @TorchTest(only = "2.14")
    void aRankLeavesBeforeTheLastHasCome(Torch torch) {
        Ranks job = nodes.of(torch).ranks(lab, port, 3);
        job.begin("me.init('lazy gloo'); letter = torch.tensor([0]); dist.recv(letter, 2)", 0);
        job.run("me.init('lazy gloo'); me.store.num_keys()", 1);
        job.finish(1);

        job.run("me.init('lazy gloo'); dist.send(torch.tensor([42]), 0)", 2);

        job.values(0);
        assertThat(job.rank(0).run("letter.item()")).isEqualTo("42");
        job.finish(0, 2);
        nodes.expectHealthy(3);
    }

    @TorchTest(only = "2.14")
    void aRankFinishesEarlyAndAnotherJobFormsOnThePort(Torch torch) {
        Node node = nodes.of(torch);
        Ranks slow = node.ranks(lab, port, 3).form("gloo", "slow");
        slow.run("me.new_group([1, 2])");
        slow.finish(0);

        Ranks next = node.ranks(lab, port, 3).form("gloo", "next");

        slow.run("me.agree_in_subgroup('still here')", 1, 2);
        assertThat(nodes.stores().findings()).isEmpty();
        slow.finish(1, 2);
        next.finish();
        nodes.expectHealthy(3, 3);
    }

    @TorchTest(only = "2.14")
    void anObserverListsTheKeys(Torch torch) {
        Node node = nodes.of(torch);
        Ranks job = node.ranks(lab, port, 2).form("gloo", "observed");

        Console observer = node.console(lab, "127.0.0.1", port);
        assertThat(observer.run("observe()")).contains("default_pg/0//cpu//0/1");
        observer.process().kill();

        job.run("me.new_group([0, 1]); me.agree_in_subgroup('observed')");
        job.finish();
        nodes.expectHealthy(2);
    }

    /** The calls of {@code shrink_group}, which itself needs NCCL, and of a {@code new_group} after it. */
    @TorchTest(only = "2.14")
    void clonesOutliveTheirOriginals(Torch torch) {
        Ranks job = nodes.of(torch).ranks(lab, port, 4).form("gloo", "whole");
        job.finish(3);
        job.run("shrunk = dist.PrefixStore('0_shrunk/', me.store.clone())", 0, 1, 2);
        job.run("me.destroy()", 1, 2);

        job.run("subgroup = gloo_on(dist.PrefixStore('1//cpu/', shrunk), 3)", 0, 1, 2);

        job.finish(0, 1, 2);
        nodes.expectHealthy(4);
    }

    /** As in the containers of one pod. */
    @TorchTest(only = "2.14")
    void ranksShareAnAddressAndAPid(Torch torch) {
        Ranks job = nodes.of(torch).ranks(lab, port, 3);
        assertThat(job.run("become_pid_one()")).containsOnly("1");

        for (String life : new String[] {"first", "second"}) {
            job.run("me.init('nccl'); me.new_group([1, 2])");
            for (int rank = 0; rank < 3; rank++) {
                job.run("me.agree_in_subgroup('%s'); me.agree('%1$s'); me.destroy(keep=True)".formatted(life), rank);
            }
        }

        job.finish();
        nodes.expectHealthy(3, 3);
    }
}
