package dev.muster.internal.node.rendezvous;

import java.util.Map;

/** How a process is to build the store that it asked for. docs/internals/hook.md has the replies. */
public sealed interface StoreAnswer {
    Map<String, ?> toReply();

    /** As a client of this port on loopback. */
    record Served(int port, int askedPort, long run) implements StoreAnswer {
        @Override
        public Map<String, ?> toReply() {
            return Map.of("port", port, "asked_port", askedPort, "run", run);
        }
    }

    /**
     * As it would without Muster.
     *
     * @param holder what to add to PyTorch's error if the port is taken, or empty
     */
    record Direct(boolean asClient, String holder) implements StoreAnswer {
        public static final Direct AS_ASKED = new Direct(false, "");

        @Override
        public Map<String, ?> toReply() {
            return holder.isEmpty()
                    ? Map.of("direct", true, "as_client", asClient)
                    : Map.of("direct", true, "as_client", asClient, "holder", holder);
        }
    }

    record TimedOut(boolean forPeers) implements StoreAnswer {
        @Override
        public Map<String, ?> toReply() {
            return Map.of("timed_out", forPeers ? "peers" : "host");
        }
    }

    record CutOff() implements StoreAnswer {
        @Override
        public Map<String, ?> toReply() {
            return Map.of("cut_off", true);
        }
    }

    record Refused(String why) implements StoreAnswer {
        @Override
        public Map<String, ?> toReply() {
            return Map.of("error", why);
        }
    }
}
