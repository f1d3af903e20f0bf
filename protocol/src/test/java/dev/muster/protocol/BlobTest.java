package dev.muster.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;

class BlobTest {
    private final Blob withSpareRoom = Blob.of("0123456789").append(Blob.of("ab"));

    @Test
    void noArrayGoingInOrOutCanChangeIt() {
        byte[] source = {1, 2};
        Blob blob = Blob.of(source);

        source[0] = 9;
        blob.toByteArray()[1] = 9;

        assertThat(blob.toByteArray()).containsExactly(1, 2);
    }

    @Test
    void twoAppendsToOneValueDoNotDisturbEachOther() {
        Blob first = withSpareRoom.append(Blob.of("X"));
        Blob second = withSpareRoom.append(Blob.of("Y"));

        assertThat(List.of(withSpareRoom, first, second))
                .containsExactly(Blob.of("0123456789ab"), Blob.of("0123456789abX"), Blob.of("0123456789abY"));
    }

    @Test
    void spareRoomIsInvisible() {
        Blob exact = Blob.of("0123456789ab");

        assertThat(withSpareRoom.capacity()).isGreaterThan(withSpareRoom.length());
        assertThat(withSpareRoom).isEqualTo(exact).hasSameHashCodeAs(exact).isNotEqualTo(Blob.of("0123456789ab\0"));
        assertThat(Feed.wire(Dialect.V2_2, new Request.Set("k", withSpareRoom)))
                .isEqualTo(Feed.wire(Dialect.V2_2, new Request.Set("k", exact)));
        assertThatThrownBy(() -> withSpareRoom.byteAt(12)).isInstanceOf(IndexOutOfBoundsException.class);
    }

    @Test
    void aChainOfAppendsCopiesLittleAndPredictsItsCapacity() {
        Blob value = Blob.EMPTY;
        long copied = 0;
        for (int i = 0; i < 10_000; i++) {
            Blob tail = Blob.of(new byte[i % 3]);
            int predicted = value.capacityAfterAppending(tail.length());
            copied += predicted == value.capacity() ? 0 : value.length();
            value = value.append(tail);
            assertThat(value.capacity()).isEqualTo(predicted);
        }

        assertThat(copied).isLessThan(6L * value.length());
        assertThat(Blob.EMPTY.length()).isZero();
    }

    @Test
    void itsTextHidesTheBytes() {
        assertThat(new Request.Set("/k", Blob.of("secret")).toString())
                .contains("<6 bytes>")
                .doesNotContain("secret");
    }
}
