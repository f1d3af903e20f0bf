package dev.muster.it.support;

import java.util.HashMap;
import java.util.Map;

/** A running server of the TCPStore protocol: Muster, or PyTorch's own. */
public interface Store {
    String address();

    int port();

    Child process();

    /** All that a job needs when the store is on another host. */
    default Map<String, String> masterEnv() {
        return Map.of("MASTER_ADDR", address(), "MASTER_PORT", Integer.toString(port()));
    }

    /** What a job needs beside the store, so that rank 0 does not bind the port itself. */
    default Map<String, String> agentEnv() {
        Map<String, String> env = new HashMap<>(masterEnv());
        env.put("TORCHELASTIC_USE_AGENT_STORE", "True");
        env.put("TORCHELASTIC_RESTART_COUNT", "0");
        return env;
    }
}
