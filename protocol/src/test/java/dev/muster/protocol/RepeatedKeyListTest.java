package dev.muster.protocol;

import static dev.muster.protocol.Feed.wire;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Ranks that send the same long list of keys share one decoded list. */
class RepeatedKeyListTest {
    private static final List<String> KEYS = keys("/rank", 20);

    @Test
    void theSameListIsSharedAcrossConnectionsWhereverItIsSplit() {
        List<String> first = decoded(KEYS, 0);

        for (int cut = 0; cut <= waitFor(KEYS).length; cut++) {
            assertThat(decoded(KEYS, cut)).isEqualTo(KEYS).isSameAs(first);
        }
    }

    @Test
    void aListThatDiffersPartWayIsDecodedInFull() {
        for (int index : new int[] {0, 7, 19}) {
            for (String different : List.of("", "/rankX", "/rank1X", "/rank7 and more")) {
                List<String> other = new ArrayList<>(KEYS);
                other.set(index, different);
                for (int cut = 0; cut <= waitFor(other).length; cut++) {
                    assertThat(decoded(KEYS, 0)).isEqualTo(KEYS);
                    assertThat(decoded(other, cut)).isEqualTo(other);
                }
            }
        }
    }

    @Test
    void aListThatAnotherConnectionFinishesFirstIsSharedUnlessItDiffers() {
        int length = waitFor(keys("/late000/", 20)).length;
        for (int cut = 0; cut < length; cut++) {
            for (int differsAt : new int[] {-1, 0, 7, 19}) {
                List<String> faster = keys("/late%03d%c".formatted(cut, 'b' + differsAt), 20);
                List<String> slower = new ArrayList<>(faster);
                if (differsAt >= 0) {
                    slower.set(differsAt, faster.get(differsAt).replace('/', '-'));
                }
                try (Feed feed = Feed.greeted(Feed.ROOMY).bytes(waitFor(slower), 0, cut)) {
                    List<String> finished = decoded(faster, 0);
                    feed.bytes(waitFor(slower), cut, length);

                    assertThat(feed.requests).containsExactly(new Request.Wait(slower));
                    if (differsAt < 0 && cut > length / 4) {
                        assertThat(((Request.Wait) feed.requests.get(0)).keys()).isSameAs(finished);
                    }
                }
            }
        }
    }

    @Test
    void theNextRequestIsNotTakenForPartOfALongerKnownList() {
        decoded(keys("/a much longer prefix", 20), 0);
        List<Request> requests = List.of(new Request.Wait(KEYS), new Request.MultiGet(KEYS), new Request.NumKeys());

        try (Feed feed = Feed.greeted(Feed.ROOMY)) {
            assertThat(feed.bytes(wire(Dialect.V2_2, requests)).requests).isEqualTo(requests);
        }
    }

    @Test
    void aKnownListDoesNotLiftAnotherConnectionsLimit() {
        decoded(KEYS, 0);

        try (Feed strict = Feed.greeted(new RequestDecoder.Limits(6, 100, 100))) {
            assertThatThrownBy(() -> strict.bytes(waitFor(KEYS))).isInstanceOf(BadRequestException.class);
        }
    }

    @Test
    void stalledClientsKeepTheirListsAndNoMoreAreRememberedUntilTheyLeave() {
        List<Feed> stalled = new ArrayList<>();
        for (int size = 31; size <= 33; size++) {
            decoded(keys("/stalled", size), 0);
            stalled.add(Feed.greeted(Feed.ROOMY).bytes(waitFor(keys("/stalled", size)), 0, 100));
        }
        List<String> another = keys("/another", 40);
        assertThat(decoded(another, 0)).isEqualTo(another).isNotSameAs(decoded(another, 0));

        byte[] resumed = waitFor(keys("/stalled", 31));
        assertThat(stalled.get(0).bytes(resumed, 100, resumed.length).requests)
                .containsExactly(new Request.Wait(keys("/stalled", 31)));
        stalled.forEach(Feed::close);

        List<List<String>> three = List.of(keys("/x", 41), keys("/y", 42), keys("/z", 43));
        List<List<String>> first = three.stream().map(keys -> decoded(keys, 0)).toList();
        for (int i = 0; i < three.size(); i++) {
            assertThat(decoded(three.get(i), 0)).isSameAs(first.get(i));
        }
    }

    @Test
    void shortListsAndHugeOnesAreNotRemembered() {
        for (List<String> keys : List.of(keys("/few", 15), keys("/" + "k".repeat(8000), 200))) {
            assertThat(decoded(keys, 0)).isEqualTo(keys).isNotSameAs(decoded(keys, 0));
        }
    }

    private static List<String> keys(String prefix, int count) {
        return IntStream.range(0, count).mapToObj(i -> prefix + i).toList();
    }

    private static byte[] waitFor(List<String> keys) {
        return wire(Dialect.V2_2, new Request.Wait(keys));
    }

    private static List<String> decoded(List<String> keys, int cut) {
        try (Feed feed = Feed.greeted(Feed.ROOMY)) {
            assertThat(feed.splitAt(waitFor(keys), cut).requests).hasSize(1);
            return ((Request.Wait) feed.requests.get(0)).keys();
        }
    }
}
