package dev.muster.internal.core.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.testing.Driver;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Request;
import org.junit.jupiter.api.Test;

class StoreTest {
    private final StoreSettings settings = Driver.settings(null, 0, false);
    private final Store store = new Store(settings, 1 << 20, 1 << 20);

    @Test
    void aStoreThatHasThrownServesNothingMore() {
        store.apply(new Command.Connect(0, 2, "10.0.0.2", 1, null));

        assertThatThrownBy(() -> store.apply(new Command.Connect(0, 1, "10.0.0.2", 2, null)))
                .hasMessageContaining("came after");

        assertThatThrownBy(() -> store.apply(new Command.Receive(0, 2, new Request.Get("/a"), 0)))
                .hasMessageContaining("failed");
        assertThatThrownBy(store::toBytes).hasMessageContaining("failed");
    }

    @Test
    void whatOtherStoresHoldComesWithTheCommand() {
        Request set = new Request.Set("/a", Blob.of("x".repeat(100_000)));
        store.apply(new Command.Connect(0, 1, "10.0.0.2", 1, null));
        store.apply(new Command.Connect(0, 2, "10.0.0.2", 2, null));

        assertThat(store.apply(new Command.Receive(0, 1, set, 800_000)))
                .singleElement()
                .isInstanceOfSatisfying(
                        Effect.Refuse.class,
                        refuse -> assertThat(refuse.reason()).isEqualTo(Refusal.SERVER_BYTES));
        assertThat(store.apply(new Command.Receive(0, 2, set, 0))).isEmpty();
    }

    @Test
    void bytesOfAnotherFormatAreRefused() {
        byte[] bytes = store.toBytes();
        bytes[Long.BYTES - 1] = 9;

        assertThatThrownBy(() -> Store.fromBytes(bytes, settings, 1 << 20, 1 << 20))
                .hasMessageContaining("format 9");
    }
}
