package dev.muster.internal.explain.positions;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Where the ranks of one job were at about one moment. A rank whose agent did not answer is missing. */
public record Survey(Map<RankId, Sighting> ranks) {
    public static final Survey NONE = new Survey(Map.of());

    /** A position, with the time of its last move by the server's clock, which each survey repeats until it moves again. */
    public record Sighting(Position position, long sinceMillis) {}

    public @Nullable Position position(long run, int rank) {
        Sighting sighting = ranks.get(new RankId(run, rank));
        return sighting == null ? null : sighting.position;
    }

    /** Dates a new position, by this survey if the rank has not moved since. */
    public Sighting date(Position position, long nowMillis) {
        Sighting before = ranks.get(new RankId(position.run(), position.rank()));
        boolean isSame = before != null
                && before.position.stillness().moves() == position.stillness().moves();
        return new Sighting(
                position,
                before != null && isSame
                        ? before.sinceMillis
                        : nowMillis - position.stillness().stillMillis());
    }
}
