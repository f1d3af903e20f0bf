package dev.muster.it.faults;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Ports;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * Many runs of four ranks, played with gloo's keys over bare sockets, beside a real job on a leased port. Some crash, and
 * some leave a zombie. {@code -Dsoak.runs=80000} gives the full size.
 */
class SoakIT {
    private static final int RUNS = Integer.getInteger("soak.runs", 1500);
    private static final int WARM_UP_RUNS = 500;
    private static final int SAMPLES = RUNS >= 10_000 ? 5 : 1;
    private static final int RANKS = 4;
    private static final int MOST_ZOMBIES = 20;
    private static final int RUNS_PER_LEASE = 25;
    private static final long KIB = 1024;
    /** Only the history may grow, and only until it is full. */
    private static final long FULL_HISTORY_KIB = 10 * KIB;

    private static final long BYTES_PER_PAST_RUN = 512;

    private enum Fate {
        FINISHES,
        CRASHES_WHILE_FORMING,
        CRASHES_IN_A_REQUEST,
        CRASHES_WITH_A_REPLY_UNREAD,
        LEAVES_A_ZOMBIE
    }

    private record Sample(int runs, long heapKib, long directKib, int descriptors, long series) {}

    @RegisterExtension
    final Lab lab = new Lab();

    private final Random random = new Random(1);
    private final ArrayDeque<Peer> zombies = new ArrayDeque<>();
    private MusterProcess muster;
    private double jobConnections;
    private int played;
    private int pids = 1000;

    @Test
    void memoryDescriptorsAndSeriesStayFlat() throws IOException {
        muster = lab.muster("--lease-ports", Ports.range(10))
                .jvm("-Xmx192m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:NativeMemoryTracking=summary")
                // Or a full collection would leave some garbage in place.
                .jvm("-XX:MarkSweepAlwaysCompactCount=1")
                .fullSpeed()
                .start();
        SteadyJob job = new SteadyJob(lab, muster, muster.lease("steady").getPort());
        jobConnections = muster.metric("muster_connections");
        play(WARM_UP_RUNS);
        Sample first = sample();

        for (int i = 0; i < SAMPLES; i++) {
            play(RUNS / SAMPLES);
            Sample now = sample();
            long historyKib = Math.min((played - WARM_UP_RUNS) * BYTES_PER_PAST_RUN / KIB, FULL_HISTORY_KIB);
            assertThat(now.heapKib).isLessThan(first.heapKib + 512 + historyKib);
            assertThat(now.directKib).isLessThan(first.directKib + 4096);
            assertThat(now.descriptors).isLessThanOrEqualTo(first.descriptors);
            assertThat(now.series).isEqualTo(first.series);
        }
        assertThat(muster.metric("muster_runs_opened_total")).isEqualTo(played + 1);
        assertThat(muster.metric("muster_refusals_total")).isZero();
        job.assertFormsANewGroup();
    }

    private void play(int runs) throws IOException {
        for (int i = 0; i < runs; i++) {
            if (++played % RUNS_PER_LEASE == 0) {
                playRun(muster.lease("job-" + played), Fate.LEAVES_A_ZOMBIE);
                muster.request("DELETE", "/api/v1/stores/job-" + played, "");
            } else {
                playRun(muster.socketAddress(), Fate.values()[random.nextInt(Fate.values().length)]);
            }
            if (played % 100 == 0) {
                muster.get("/metrics");
                muster.get("/api/v1/stores");
            }
        }
    }

    private void playRun(InetSocketAddress store, Fate fate) throws IOException {
        List<Peer> ranks = new ArrayList<>();
        for (int rank = 0; rank < (fate == Fate.CRASHES_WHILE_FORMING ? RANKS - 1 : RANKS); rank++) {
            Peer peer = Peer.greeted(store);
            ranks.add(peer);
            peer.send(new Request.Ping(pids++), new Request.Add("init/", 1));
            peer.read(Integer.BYTES + Long.BYTES);
            assertThat(peer.survives(new Request.Set(addressKey(rank), address(rank))))
                    .isTrue();
        }
        if (fate == Fate.CRASHES_WHILE_FORMING) {
            ranks.get(0).send(new Request.Wait(List.of(addressKey(RANKS - 1))));
        } else {
            exchange(ranks);
        }
        Peer victim = ranks.get(random.nextInt(ranks.size()));
        switch (fate) {
            case CRASHES_IN_A_REQUEST -> {
                victim.send(Peer.announcement("/torn", 100 * KIB));
                victim.send(new byte[20_000]);
            }
            case CRASHES_WITH_A_REPLY_UNREAD -> {
                String key = "/checkpoint-" + played;
                victim.send(new Request.Set(key, Peer.value(100_000)), new Request.Get(key));
                victim.readLong();
            }
            case LEAVES_A_ZOMBIE -> {
                victim.send(new Request.Wait(List.of("/default_pg/0//never-" + played)));
                ranks.remove(victim);
                zombies.add(victim);
            }
            default -> {}
        }
        for (Peer peer : ranks) {
            peer.close();
        }
        if (zombies.size() > MOST_ZOMBIES) {
            zombies.remove().close();
        }
    }

    /** Each rank must read its neighbour's address of this very run. */
    private void exchange(List<Peer> ranks) throws IOException {
        for (int rank = 0; rank < RANKS; rank++) {
            int neighbour = (rank + 1) % RANKS;
            Peer peer = ranks.get(rank);
            peer.send(new Request.Wait(List.of(addressKey(neighbour))), new Request.Get(addressKey(neighbour)));
            peer.read(1);
            assertThat(peer.read((int) peer.readLong()))
                    .isEqualTo(address(neighbour).toByteArray());
        }
    }

    private static String addressKey(int rank) {
        return "/default_pg/0//cpu//0/" + rank;
    }

    private Blob address(int rank) {
        return Blob.of("rank " + rank + " of run " + played + " ".repeat(150));
    }

    /** Taken at rest, after a full collection. Native memory tracking files direct buffers under "Other". */
    private Sample sample() throws IOException {
        while (!zombies.isEmpty()) {
            zombies.remove().close();
        }
        eventually().until(() -> muster.metric("muster_connections") == jobConnections);
        eventually("only the real job holds any of the budget").until(() -> Reports.usedBytes(muster) < 16 * KIB);
        // Those of pauses appear when the JVM first collects for each of its few causes.
        long series = muster.get("/metrics")
                .lines()
                .filter(line -> !line.startsWith("#") && !line.startsWith("jvm_gc_pause"))
                .count();
        Sample sample = new Sample(
                played,
                number(muster.jcmd("GC.class_histogram"), "Total +\\d+ +(\\d+)") / KIB,
                number(muster.jcmd("VM.native_memory"), "Other \\(reserved=\\d+KB, committed=(\\d+)KB"),
                descriptors(),
                series);
        System.out.println(sample);
        return sample;
    }

    /** The fewest of several looks, as the JVM opens files of /proc for a moment. */
    private int descriptors() {
        File folder = new File("/proc/" + muster.pid() + "/fd");
        int[] looks = new int[20];
        Arrays.setAll(looks, look -> folder.list().length);
        return Arrays.stream(looks).min().orElseThrow();
    }

    private static long number(String text, String regex) {
        Matcher matcher = Pattern.compile(regex).matcher(text);
        assertThat(matcher.find()).as("%s in %s", regex, text).isTrue();
        return Long.parseLong(matcher.group(1));
    }
}
