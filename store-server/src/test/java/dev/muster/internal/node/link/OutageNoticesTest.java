package dev.muster.internal.node.link;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class OutageNoticesTest {
    private final List<String> lines = new ArrayList<>();
    private final OutageNotices notices = new OutageNotices(lines::add, Duration.ofMinutes(10));

    @Test
    void anOutageOfTwoLinksIsToldOnceAndEndsWithTheLast() {
        notices.waits("first", "a is down", 2000);
        notices.waits("second", "a is down", 9000);
        notices.resumed("first", "a:1", 12_000);
        notices.waits("second", "a is down", 12_100);
        assertThat(lines).singleElement().asString().contains("requests wait").endsWith("a is down");

        notices.resumed("second", "a:1", 12_200);
        assertThat(lines).hasSize(2).last().asString().startsWith("the server at a:1 serves this node again");
    }

    @Test
    void aNewReasonIsToldButNotAtOnce() {
        notices.waits("link", "a is down", 2000);
        notices.waits("link", "no quorum", 4999);
        assertThat(lines).hasSize(1);

        notices.waits("link", "no quorum", 5000);
        assertThat(lines).hasSize(2).last().asString().endsWith("no quorum");
    }

    @Test
    void aPauseThatWasNotToldEndsInSilence() {
        notices.resumed("link", "a:1", 700);

        assertThat(lines).isEmpty();
    }

    @Test
    void aLinkThatGaveUpDoesNotHideTheNextOutage() {
        notices.waits("old", "a is down", 2000);
        notices.forget("old");
        notices.waits("new", "a is down", 60_000);
        notices.resumed("new", "a:1", 3000);

        assertThat(lines).hasSize(3).last().asString().contains("serves this node again");
    }
}
