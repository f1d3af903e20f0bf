package dev.muster.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.host.Stores;
import dev.muster.internal.host.shared.ServerSettings;
import dev.muster.internal.web.http.AdminServer;
import dev.muster.internal.web.http.AdminSettings;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.URI;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class LivenessTest {
    @Test
    void livezFailsWhileAStoresThreadIsStuck() throws Exception {
        StoreOptions options = new StoreOptions();
        options.bind = InetAddress.getByAddress(new byte[] {127, 0, 0, 1});
        options.port = 0;
        ServerSettings settings = options.toSettings(Runtime.getRuntime().maxMemory());
        AdminSettings adminSettings = AdminSettings.local(settings.allowed(), options.stallAfter, "test");
        CompletableFuture<Void> release = new CompletableFuture<>();
        try (Stores stores = new Stores(settings);
                AdminServer admin = AdminServer.bind(stores, adminSettings)) {
            admin.serve();
            assertThat(livez(admin)).isEqualTo(200);

            occupyTheLoop(stores, release);
            assertThat(livez(admin)).isEqualTo(503);

            release.complete(null);
            assertThat(livez(admin)).isEqualTo(200);
        } finally {
            release.complete(null);
        }
    }

    /** What follows a snapshot runs on the store's thread, unless the snapshot is done already. */
    private static void occupyTheLoop(Stores stores, CompletableFuture<Void> release) {
        Thread test = Thread.currentThread();
        CompletableFuture<Boolean> onLoop;
        do {
            CompletableFuture<Boolean> attempt = new CompletableFuture<>();
            stores.defaultStore().view().thenRun(() -> {
                attempt.complete(!Thread.currentThread().equals(test));
                if (attempt.join()) {
                    release.join();
                }
            });
            onLoop = attempt;
        } while (!onLoop.join());
    }

    private static int livez(AdminServer admin) throws IOException {
        HttpURLConnection call = (HttpURLConnection) URI.create("http://127.0.0.1:" + admin.port() + "/livez")
                .toURL()
                .openConnection(Proxy.NO_PROXY);
        try {
            return call.getResponseCode();
        } finally {
            call.disconnect();
        }
    }
}
