package dev.muster.internal.host.replica;

import dev.muster.internal.explain.history.PastRun;
import dev.muster.internal.net.link.Frame;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** One change to the replicated state. Only a leader writes those that concern links. */
public sealed interface Step {
    /**
     * A member has begun to lead, so every link is out of touch.
     *
     * @param cluster a random name, of which the first that is applied stays
     */
    record Lead(SharedSettings settings, String cluster) implements Step {}

    /** A link is new, or back in touch. */
    record Join(long link, String job, String address, boolean returning, Frame.Hello hello) implements Step {}

    /**
     * A frame from an agent. It may have been applied before.
     *
     * @param isFollowOn the leader's verdict on the error in it: whether that comes from the loss of a peer
     */
    record Hear(long link, long number, Frame frame, boolean isFollowOn) implements Step {
        static Hear judged(long link, long number, Frame frame, Predicate<String> isFollowOn) {
            return new Hear(
                    link,
                    number,
                    frame,
                    frame instanceof Frame.Say say
                            && isFollowOn.test(say.statement().error()));
        }
    }

    /** The agent has had everything up to this number. */
    record Delivered(long link, long number) implements Step {}

    record Absent(long link) implements Step {}

    /** The agent has stayed away for too long. */
    record Lose(long link) implements Step {}

    /** The leader's disk has room for this much of all jobs' data. Not before {@link Rules#THIRD}. */
    record LimitToDisk(long bytes) implements Step {}

    record Tick(String job) implements Step {}

    record Reset(String job) implements Step {}

    /**
     * Sets a row if it is as expected.
     *
     * @param expected null for no row, or {@link Tables#ANY}
     * @param value null to remove it
     */
    record Put(
            Tables.Table table,
            String key,
            @Nullable String expected,
            @Nullable String value) implements Step {}

    /** Puts an ended run in the history, once however often it is sent. */
    record Remember(PastRun run) implements Step {}
}
