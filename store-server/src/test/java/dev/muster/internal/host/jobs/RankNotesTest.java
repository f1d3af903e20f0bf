package dev.muster.internal.host.jobs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.positions.RankId;
import dev.muster.internal.host.shared.SpareMemory;
import org.junit.jupiter.api.Test;

class RankNotesTest {
    @Test
    void notesStayWithinTheAllowanceAndGiveItBack() {
        SpareMemory spare = new SpareMemory(10);
        RankNotes<String> notes = new RankNotes<>(spare, String::length);

        notes.put(new RankId(1, 0), "old");
        notes.put(new RankId(1, 0), "four");
        notes.put(new RankId(2, 0), "fifth");
        notes.put(new RankId(2, 1), "no room");
        assertThat(notes.all()).containsExactlyInAnyOrder("four", "fifth");

        notes.forget(run -> run == 1);
        assertThat(notes.all()).containsExactly("fifth");
        assertThat(spare.take(6)).isFalse();
        assertThat(spare.take(5)).isTrue();
    }
}
