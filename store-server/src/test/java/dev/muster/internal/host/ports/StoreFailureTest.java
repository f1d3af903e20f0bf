package dev.muster.internal.host.ports;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.host.Stores;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.net.access.AllowList;
import dev.muster.internal.testing.Driver;
import dev.muster.protocol.Request;
import dev.muster.protocol.RequestDecoder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.AbstractList;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;

class StoreFailureTest {
    /** The greeting, and then an ADD of 1 to the key "/n". */
    private static final byte[] ADD_ONE =
            HexFormat.of().parseHex("00cef7853c" + "04" + "0200000000000000" + "2f6e" + "0100000000000000");

    @Test
    void aStoreThatThrowsClosesItsConnectionsIsReportedAndStartsEmpty() throws Exception {
        ServerSettings settings = new ServerSettings(
                InetAddress.getLoopbackAddress(),
                0,
                new AllowList(List.of(AllowList.Range.parse("127.0.0.1"))),
                Duration.ofMinutes(10),
                Driver.settings(null, 0, false),
                new RequestDecoder.Limits(1024, 1024, 16),
                100,
                1 << 20,
                1 << 20,
                1,
                null);
        List<String> throwing = new AbstractList<>() {
            @Override
            public String get(int index) {
                throw new IllegalStateException("a planted bug");
            }

            @Override
            public int size() {
                return 1;
            }
        };
        try (Stores stores = new Stores(settings)) {
            stores.open();
            StorePort port = stores.defaultStore();
            try (Socket client = new Socket(settings.bind(), port.port())) {
                assertThat(addOne(client)).isEqualTo(1);

                port.loop()
                        .submit(() -> {
                            port.beginEvent();
                            port.receive(1, new Request.Check(throwing));
                            port.endEvent();
                        })
                        .sync();

                assertThat(client.getInputStream().read()).isEqualTo(-1);
            }
            assertThat(stores.telemetry().refusals(Refusal.STORE_FAILED)).isEqualTo(1);
            try (Socket client = new Socket(settings.bind(), port.port())) {
                assertThat(addOne(client)).isEqualTo(1);
            }
        }
    }

    private static int addOne(Socket client) throws IOException {
        client.setSoTimeout(120_000);
        client.getOutputStream().write(ADD_ONE);
        return client.getInputStream().readNBytes(Long.BYTES)[0];
    }
}
