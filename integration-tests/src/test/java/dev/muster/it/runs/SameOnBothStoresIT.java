package dev.muster.it.runs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.parallel.ExecutionMode.CONCURRENT;

import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;

/** Healthy jobs that resemble a restart or a job's end. Each is played on PyTorch's own store, and then on Muster. */
class SameOnBothStoresIT {
    @RegisterExtension
    final Lab lab = new Lab();

    /** The rank that is ahead keeps its old group. Only if that is rank 0 can it be the store's host too. */
    @Execution(CONCURRENT)
    @TorchTest(
            only = {"2.4", "2.14"},
            with = {"0", "1"})
    void aReinitOnAnotherBackendOrPrefixIsOneNewRun(Torch torch, int ahead) {
        String gloo = "me.init('gloo')";
        String nccl = "me.init('nccl')";
        Venue muster = muster(torch);
        int runs = 0;
        for (List<String> inits :
                List.of(List.of(nccl, gloo), List.of(gloo, nccl), List.of("me.init('gloo', own_store())", gloo))) {
            runs += 2;
            Venue stock = ahead == 0 ? Venue.hostedByRankZero(lab, torch) : Venue.hostedApart(lab, torch);
            for (Venue venue : List.of(stock, muster)) {
                Ranks job = venue.ranks(2);
                job.run(inits.get(0) + "; me.agree('first')");

                job.begin("me.destroy(keep=True); " + inits.get(1) + "; me.agree('second')", ahead);
                venue.awaitAhead(job.of(ahead));
                job.begin("me.destroy(); " + inits.get(1) + "; me.agree('second')", 1 - ahead);

                job.values();
                venue.assertRunsWithNobodyFenced(runs);
                job.end();
                venue.onMuster(Seen::assertEndedCleanly);
            }
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void keysStaySharedWhileADriverOutlivesItsChildren(Torch torch) {
        for (Venue venue : List.of(Venue.hostedApart(lab, torch), muster(torch))) {
            Console driver = venue.process();
            driver.run("store = connect(); store.add('launched', 1)");
            venue.ranks(2).form("gloo", "children").end();
            venue.onMuster(seen -> seen.awaitConnections(1));

            driver.run("put(store, 'task', 'next')");

            Console newcomer = venue.process();
            assertThat(newcomer.run("connect().add('launched', 1)")).isEqualTo("2");
            assertThat(newcomer.run("connect().get('task')")).isEqualTo("b'next'");
            assertThat(driver.run("store.add('launched', 1)")).isEqualTo("3");
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aLoaderSeesItsRanksKeysAfterAPeerHasFinished(Torch torch) {
        String load = "in_loader(lambda: me.store.clone().add('batches', 1))";
        for (Venue venue : List.of(Venue.hostedByRankZero(lab, torch), muster(torch))) {
            Ranks job = venue.ranks(2).form("gloo", "loaders");
            assertThat(job.rank(0).run(load)).isEqualTo("'1'");

            job.end(1);
            venue.onMuster(seen -> seen.awaitConnections(1));

            assertThat(job.rank(0).run(load)).isEqualTo("'2'");
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(
            only = "2.14",
            with = {"false", "true"})
    void anObserverChangesNothing(Torch torch, boolean sizeIsKnown) {
        Venue muster = sizeIsKnown ? muster(torch, "--world-size", 2) : muster(torch);
        for (Venue venue : List.of(Venue.hostedByRankZero(lab, torch), muster)) {
            Ranks job = venue.ranks(2).form("gloo", "observed");

            assertThat(venue.process().run("observe()")).contains("default_pg/0//cpu//0/1");

            venue.onMuster(seen -> {
                seen.awaitConnections(2);
                assertThat(seen.runs()).singleElement().satisfies(run -> {
                    assertThat(run.get("state").asString()).isEqualTo("running");
                    assertThat(run.get("peakMembers").asInt()).isEqualTo(2);
                });
                assertThat(new Reported(seen.muster()).all()).isEmpty();
            });
            job.run("me.new_group([0, 1]); me.agree_in_subgroup('observed')");
            venue.assertRunsWithNobodyFenced(1);
        }
    }

    /** The calls of {@code shrink_group}, which itself needs NCCL, and of a {@code new_group} after it. */
    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void clonesThatOutliveTheirOriginalsStayInOneRun(Torch torch) {
        for (Venue venue : List.of(Venue.hostedByRankZero(lab, torch), muster(torch))) {
            Ranks job = venue.ranks(4).form("gloo", "whole");
            job.end(3);
            venue.onMuster(seen -> seen.awaitConnections(3));
            job.run("shrunk = dist.PrefixStore('0_shrunk/', me.store.clone())", 0, 1, 2);
            job.run("me.destroy()", 1, 2);
            venue.onMuster(seen -> seen.awaitConnections(4));

            job.run("subgroup = gloo_on(dist.PrefixStore('1//cpu/', shrunk), 3)", 0, 1, 2);

            venue.assertRunsWithNobodyFenced(1);
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aRankThatCameAndLeftCountsTowardsTheWorldSize(Torch torch) {
        for (Venue venue : List.of(Venue.hostedApart(lab, torch), muster(torch, "--world-size", 3))) {
            Ranks job = venue.ranks(3);
            job.run("me.init('lazy gloo'); me.store.num_keys()", 0, 1);
            job.end(1);
            venue.onMuster(seen -> seen.awaitConnections(1));

            job.begin("me.init('lazy gloo'); dist.send(torch.tensor([42]), 0)", 2);
            job.rank(0).run("letter = torch.tensor([0]); dist.recv(letter, 2)");

            job.values(2);
            assertThat(job.rank(0).run("letter.item()")).isEqualTo("42");
            venue.assertRunsWithNobodyFenced(1);
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(only = "2.1")
    void aKeyLikeAnOldNcclIdSurvivesAnInit(Torch torch) {
        for (Venue venue : List.of(Venue.hostedByRankZero(lab, torch), muster(torch))) {
            Ranks job = venue.ranks(2);
            job.run("store = own_store(); put(store, f'0/{rank()}', f'from {rank()}')");

            job.run("me.init('gloo', store)");

            assertThat(job.run("store.get(f'0/{1 - rank()}')")).containsExactly("b'from 1'", "b'from 0'");
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(only = {"1.9", "2.14"})
    void aKeyThatMentionsTorchelasticOutlivesItsWriter(Torch torch) {
        for (Venue venue : List.of(Venue.hostedApart(lab, torch), muster(torch))) {
            Console client = venue.process();
            client.run("put(connect(), 'logs/torchelastic/path', 'here')");
            venue.onMuster(seen -> seen.awaitConnections(0));

            assertThat(client.run("connect().get('logs/torchelastic/path')")).isEqualTo("b'here'");
        }
    }

    @Execution(CONCURRENT)
    @TorchTest(
            only = "2.14",
            with = {"npu//0", "cuda//nccl_storekey_0", "abacus//handshake"})
    void aRerunBesideASurvivorGetsAFreshIdOnAnyBackend(Torch torch, String key) {
        for (Venue venue : List.of(Venue.hostedByRankZero(lab, torch), muster(torch))) {
            rerunBesideASurvivor(venue, "me.init('nccl'); me.share_id('%s', '" + key + "')");
            venue.assertRunsWithNobodyFenced(2);
        }
    }

    /** Above 128 ranks a root sets the id under another name, and every rank fetches it. */
    @Execution(CONCURRENT)
    @TorchTest(only = "2.14")
    void aRerunOfALargeNcclJobStartsWithCleanApplicationKeys(Torch torch) {
        String start = """
                me.init('nccl')
                token, key = b'%s', 'cuda//UniqueNCCLID:0'
                if rank() == 0:
                    me.store.set(key, token)
                assert me.store.multi_get([key]) == [token], 'read the old id'
                ticket = me.group.root.add('tickets', 1)""";
        for (Venue venue : List.of(Venue.hostedByRankZero(lab, torch), muster(torch))) {
            assertThat(rerunBesideASurvivor(venue, start).run("ticket")).containsExactlyInAnyOrder("1", "2", "3", "4");
        }
    }

    /** The code takes the job's name. Rank 3 of the first job stays, and rank 0 of the second is late. */
    private static Ranks rerunBesideASurvivor(Venue venue, String start) {
        Ranks old = venue.ranks(4);
        old.run(start.formatted("old"));
        old.end(0, 1, 2);
        // The survivor's store, and its watchdog's clone.
        venue.onMuster(seen -> seen.awaitConnections(2));

        Ranks rerun = venue.ranks(4);
        rerun.begin(start.formatted("new"), 1, 2, 3);
        venue.awaitAhead(rerun.of(1, 2, 3));
        rerun.begin(start.formatted("new"), 0);
        rerun.values();
        return rerun;
    }

    private Venue muster(Torch torch, Object... flags) {
        return Venue.on(lab.muster(flags).start(), lab, torch);
    }
}
