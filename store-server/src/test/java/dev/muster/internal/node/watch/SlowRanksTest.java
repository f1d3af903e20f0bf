package dev.muster.internal.node.watch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.diagnosis.Ranks;
import dev.muster.internal.explain.diagnosis.SlowRanks;
import dev.muster.internal.explain.positions.Pace;
import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.node.rendezvous.Requests;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Plays four ranks in lockstep, with glances at random times as the hook takes them. */
class SlowRanksTest {
    private static final int RANKS = 4;
    private static final int SEEDS = 20;
    private static final long PULSE_MILLIS = 15_000;
    /** Each step ends in a collective that takes this share of a usual step's work. */
    private static final double EXCHANGE = 0.15;

    /** How many times the usual work a rank has in a step. */
    private interface Work {
        double of(int rank, int step, double atMillis);
    }

    @ParameterizedTest
    @ValueSource(ints = {20, 150, 1000})
    void aRankThatBecomesThreeTimesSlowerShowsWithin36Seconds(int stepMillis) {
        for (int seed = 0; seed < SEEDS; seed++) {
            Map<Long, SlowRanks> named =
                    play(seed, stepMillis, 136_000, 1000, (rank, step, at) -> rank == 1 && at > 100_000 ? 3.3 : 1);

            assertThat(named).isNotEmpty().allSatisfy((at, slow) -> {
                assertThat(slow.ranks()).hasToString("rank 1");
                assertThat(at).isGreaterThan(125_000);
            });
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {20, 150, 1000, 5000})
    void aRankThatIsAFifthSlowerShowsWithinFiveMinutes(int stepMillis) {
        for (int seed = 0; seed < SEEDS; seed++) {
            Map<Long, SlowRanks> named =
                    play(seed, stepMillis, 285_000, PULSE_MILLIS, (rank, step, at) -> rank == 1 ? 1.23 : 1);

            assertThat(named.values()).isNotEmpty().allSatisfy(slow -> {
                assertThat(slow.ranks()).hasToString("rank 1");
                assertThat(slow.lagPercent()).isBetween(10, 23);
            });
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {100, 2000, 10_000, 20_000})
    void ranksThatTakeTurnsAreNotNamed(int turnMillis) {
        assertNobodyIsNamed(100, (rank, step, at) -> (int) (at / turnMillis) % RANKS == rank ? 3 : 1);
    }

    @ParameterizedTest
    @CsvSource({"50, 100, 40", "100, 100, 30", "100, 600, 400", "1000, 20, 8", "20, 3000, 500", "1000, 10, 4"})
    void aRankThatSavesNowAndThenIsNotNamed(int stepMillis, int everySteps, int takesSteps) {
        assertNobodyIsNamed(
                stepMillis, (rank, step, at) -> rank == 0 && step % everySteps == everySteps - 1 ? takesSteps : 1);
    }

    @Test
    void ranksThatOnlyAwaitAServersRequestsDoNotMakeItSlow() {
        PaceTracker rank = new PaceTracker(0);
        for (int second = 1; second <= 40; second++) {
            rank.sampled(
                    Sample.of(Requests.fields("groups=0 counts=" + second + " glances=Ffffffffff")), second * 1000L);
        }

        Pace pace = rank.pace(new RankId(1, 1), null, 40_000);

        assertThat(pace.waits()).containsOnly(Pace.UNKNOWN);
        assertThat(pace.collectivesPerSecond()).isEqualTo(1);
    }

    private static void assertNobodyIsNamed(int stepMillis, Work work) {
        for (int seed = 0; seed < SEEDS / 4; seed++) {
            assertThat(play(seed, stepMillis, 600_000, PULSE_MILLIS / 3, work)).isEmpty();
        }
    }

    /** Returns those that are found slow at each pulse, by its time. */
    private static Map<Long, SlowRanks> play(int seed, int stepMillis, long untilMillis, long pulseMillis, Work work) {
        Random random = new Random(seed);
        List<double[]> workEnds = new ArrayList<>();
        TreeMap<Double, Integer> stepsByStart = new TreeMap<>();
        for (double start = 0; start <= untilMillis + 1000; ) {
            double at = start;
            int step = workEnds.size();
            double[] ends = IntStream.range(0, RANKS)
                    .mapToDouble(
                            rank -> at + stepMillis * work.of(rank, step, at) * (0.98 + 0.04 * random.nextDouble()))
                    .toArray();
            workEnds.add(ends);
            stepsByStart.put(start, step);
            start = Arrays.stream(ends).max().orElseThrow() + EXCHANGE * stepMillis;
        }
        List<PaceTracker> ranks =
                Stream.generate(() -> new PaceTracker(0)).limit(RANKS).toList();
        int[] begun = new int[RANKS];
        Map<Long, SlowRanks> named = new TreeMap<>();
        for (long now = 1000; now <= untilMillis; now += 1000) {
            for (int rank = 0; rank < RANKS; rank++) {
                StringBuilder glances = new StringBuilder();
                for (double at = now - 1000; at < now; ) {
                    at = Math.min((double) now, at + 50 + 100 * random.nextDouble());
                    int step = stepsByStart.floorEntry(at).getValue();
                    boolean waits = at >= workEnds.get(step)[rank];
                    int count = step + (waits ? 1 : 0);
                    glances.append(count > begun[rank] ? (waits ? 'W' : 'A') : (waits ? 'w' : 'a'));
                    begun[rank] = count;
                }
                ranks.get(rank)
                        .sampled(
                                Sample.of(Requests.fields("groups=0 counts=" + begun[rank] + " glances=" + glances)),
                                now);
            }
            long at = now;
            if (now % pulseMillis == 0) {
                List<Pace> paces = IntStream.range(0, RANKS)
                        .mapToObj(rank -> ranks.get(rank).pace(new RankId(1, rank), null, at))
                        .toList();
                Arrays.stream(Pace.Horizon.values())
                        .flatMap(
                                horizon -> Stream.ofNullable(SlowRanks.among(paces, horizon, Pace.WINDOWS, Ranks.NONE)))
                        .forEach(slow -> named.putIfAbsent(at, slow));
            }
        }
        return named;
    }
}
