package dev.muster.internal.node.common;

import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.attempts.RecoveryFlags;
import dev.muster.internal.explain.history.HistoryFolder;
import dev.muster.internal.net.webhook.Webhook;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The flags of {@code muster run}.
 *
 * @param servers unresolved admin ports; empty for an embedded store
 * @param history null if the runs are not to be saved on this node
 * @param stallAfter null to leave it to the server
 * @param killAfter how long a rank may take to end after SIGTERM
 * @param stacks whether files, lines and functions may leave this node
 */
public record AgentSettings(
        List<InetSocketAddress> servers,
        @Nullable String job,
        @Nullable Path report,
        @Nullable HistoryFolder history,
        @Nullable Duration stallAfter,
        OnFailure onFailure,
        Hook hook,
        boolean keepLeftovers,
        Duration killAfter,
        boolean hangDetection,
        boolean stacks,
        Duration giveUpAfter,
        Recovery recovery,
        Owner owner,
        Security security) {

    /**
     * The flags for a job that nobody watches.
     *
     * @param hangTimeout null for never
     */
    public record Recovery(@Nullable Duration hangTimeout, int restarts, Webhook.@Nullable Address webhook) {
        public static final Recovery OFF = new Recovery(null, 0, null);

        public RecoveryFlags flags() {
            return new RecoveryFlags(hangTimeout == null ? 0 : hangTimeout.toMillis(), restarts);
        }

        /** Whether Muster may end ranks or start them again. */
        public boolean acts() {
            return hangTimeout != null || restarts > 0;
        }

        public boolean isOn() {
            return acts() || webhook != null;
        }
    }

    /**
     * The flags for TLS and the link token. An embedded store ignores them.
     *
     * @param https whether any server was given with that scheme
     */
    public record Security(
            boolean https,
            @Nullable Path authority,
            @Nullable Path certificate,
            @Nullable Path key,
            @Nullable Path tokenFile) {
        public static final Security NONE = new Security(false, null, null, null, null);

        /** As they are typed, each after a space. */
        public String asFlags() {
            return flag("--tls-ca", authority)
                    + flag("--tls-cert", certificate)
                    + flag("--tls-key", key)
                    + flag("--link-token-file", tokenFile);
        }

        private static String flag(String name, @Nullable Path file) {
            return file == null ? "" : " " + name + " " + file;
        }
    }

    public enum OnFailure {
        WAIT,
        STOP
    }

    public enum Hook {
        ON,
        OFF,
        /** Even for a PyTorch release that this Muster does not know. */
        FORCE
    }
}
