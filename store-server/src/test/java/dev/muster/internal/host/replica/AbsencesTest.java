package dev.muster.internal.host.replica;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Agent;
import java.util.List;
import org.junit.jupiter.api.Test;

class AbsencesTest {
    @Test
    void aHostIsOutOfTouchOnlyIfAllItsAgentsAre() {
        Absences absences = Absences.among(
                List.of(link("shared", true), link("shared", false), link("gone", true), link("here", false)));

        assertThat(absences.hosts()).containsExactly("shared", "gone");
        assertThat(absences.wholeHosts()).containsExactly("gone");
    }

    private static LinkState link(String host, boolean isAbsent) {
        LinkState link = new LinkState(1, null, new Agent(1, "10.0.0.1", host), 0);
        link.setAbsent(isAbsent);
        return link;
    }
}
