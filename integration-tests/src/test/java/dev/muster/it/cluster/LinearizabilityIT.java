package dev.muster.it.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The checker itself, on made-up histories. */
class LinearizabilityIT {
    @Test
    void aStaleReadIsRejected() {
        assertThat(check(set("a", 1, 2, "old"), set("a", 3, 4, "new"), get("b", 5, 6, "old")))
                .singleElement()
                .asString()
                .contains("b get[] -> old");
    }

    @Test
    void aReadThatOverlapsAWriteMaySeeEitherValue() {
        assertThat(check(set("a", 1, 2, "old"), set("a", 3, 8, "new"), get("b", 4, 5, "old"), get("b", 6, 7, "new")))
                .isEmpty();
    }

    @Test
    void aValueThatWasSeenCannotBeTakenBack() {
        assertThat(check(set("a", 1, 2, "old"), set("a", 3, 8, "new"), get("b", 4, 5, "new"), get("c", 6, 7, "old")))
                .hasSize(1);
    }

    @Test
    void overlappingAddsMayTakeEitherOrder() {
        assertThat(check(add("a", 1, 4, "2"), add("b", 2, 3, "1"), get("a", 5, 6, "2"), add("b", 7, 8, "3")))
                .isEmpty();
    }

    @Test
    void anAddThatCountsTwiceIsRejected() {
        assertThat(check(add("a", 1, 2, "1"), add("a", 3, 4, "2"), get("b", 5, 6, "3")))
                .hasSize(1);
    }

    @Test
    void aLostWriteIsRejected() {
        assertThat(check(add("a", 1, 2, "1"), add("b", 3, 4, "1"))).hasSize(1);
    }

    @Test
    void onlyOneOfTwoSwapsWins() {
        Call first = new Call("a", "compare_set", "key", List.of("old", "a"), 3, 6, "a");
        Call second = new Call("b", "compare_set", "key", List.of("old", "b"), 4, 5, "b");

        assertThat(check(set("a", 1, 2, "old"), first, second.answered(5, "a"))).isEmpty();
        assertThat(check(set("a", 1, 2, "old"), first, second)).hasSize(1);
    }

    @Test
    void aCallWithoutAnAnswerCountsOnceOrNever() {
        Call unanswered = add("b", 3, Call.NEVER, null);

        assertThat(check(add("a", 1, 2, "1"), unanswered, get("a", 4, 5, "1"))).isEmpty();
        assertThat(check(add("a", 1, 2, "1"), unanswered, get("a", 4, 5, "1"), get("a", 6, 7, "2")))
                .isEmpty();
        assertThat(check(add("a", 1, 2, "1"), unanswered, get("a", 4, 5, "3"))).hasSize(1);
    }

    @Test
    void aClientSeesItsOwnWriteBeforeItIsConfirmed() {
        assertThat(check(set("a", 1, 2, "old"), set("a", 3, 6, "new"), get("a", 4, 6, "old")))
                .hasSize(1);
    }

    /** A search that tries the write first, and then each order of the reads, would never end. */
    @Test
    void aWriteThatIsHeldUpThroughManyOverlappingReadsIsPlaced() {
        List<Call> calls = new ArrayList<>(List.of(set("a", 1, 5000, "held up"), set("b", 2, 3, "meanwhile")));
        for (long at = 10; at < 4000; at += 10) {
            calls.add(get("b", at, at + 2, "meanwhile"));
            calls.add(get("c", at + 1, at + 3, "meanwhile"));
        }
        calls.add(get("c", 5001, 5002, "held up"));
        assertThat(check(calls.toArray(Call[]::new))).isEmpty();

        calls.add(get("b", 5003, 5004, "meanwhile"));
        assertThat(check(calls.toArray(Call[]::new))).hasSize(1);
    }

    @Test
    void aHistoryThatBreaksOffIsRead(@TempDir Path folder) throws IOException {
        Files.writeString(folder.resolve("a.history"), """
                {"call": 0, "at": 1, "method": "set", "key": "key", "arguments": ["1"]}
                {"call": 1, "at": 2, "method": "get", "key": "key", "arguments": []}
                {"call": 0, "at": 3, "answer": ""}
                {"call": 1, "at": 4, "answer": "1"}
                {"call": 2, "at": 5, "method": "add", "key": "key", "arguments": ["1"]}
                """);

        assertThat(History.read(folder).calls())
                .containsExactly(set("a", 1, 3, "1"), get("a", 2, 4, "1"), add("a", 5, Call.NEVER, null));
    }

    private static List<String> check(Call... calls) {
        return Linearizability.violations(new History(List.of(calls)));
    }

    private static Call set(String client, long began, long ended, String value) {
        return new Call(client, "set", "key", List.of(value), began, ended, "");
    }

    private static Call get(String client, long began, long ended, String answer) {
        return new Call(client, "get", "key", List.of(), began, ended, answer);
    }

    private static Call add(String client, long began, long ended, String answer) {
        return new Call(client, "add", "key", List.of("1"), began, ended, answer);
    }
}
