package dev.muster.internal.cli.check;

import dev.muster.internal.cli.client.ServerAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Judges a worker's environment variables as PyTorch will read them. */
final class EnvironmentCheck {
    private static final String NAME = "environment";
    private static final String AGENT_FLAG = "TORCHELASTIC_USE_AGENT_STORE";
    private static final String STRAY = "[\\s\\u00A0\\uFEFF\"']";

    private final Map<String, String> variables;

    EnvironmentCheck(Map<String, String> variables) {
        this.variables = variables;
    }

    /** A variable without stray spaces or quotes, so that the other checks can go on; null if it is unset or empty. */
    @Nullable
    String tidy(String name) {
        String value = variables.getOrDefault(name, "").replaceAll("^" + STRAY + "+|" + STRAY + "+$", "");
        return value.isEmpty() ? null : value;
    }

    /** What can be told without the server. */
    List<Check> spelling() {
        List<Check> checks = new ArrayList<>();
        for (String name : List.of("MASTER_ADDR", "MASTER_PORT", AGENT_FLAG, "RANK", "WORLD_SIZE")) {
            String value = variables.getOrDefault(name, "");
            String tidy = tidy(name);
            if (!value.equals(tidy == null ? "" : tidy)) {
                // Python's int() forgives spaces, but nothing forgives quotes.
                boolean forgiven = !name.equals("MASTER_ADDR")
                        && !name.equals(AGENT_FLAG)
                        && value.strip().equals(tidy);
                String message = name + " has stray spaces or quotes: <" + value + ">.";
                checks.add(forgiven ? Check.warn(NAME, message) : Check.fail(NAME, message));
            }
        }
        address(checks);
        String flag = tidy(AGENT_FLAG);
        if (flag != null && !flag.equals("True") && !flag.equals("False")) {
            checks.add(Check.fail(NAME, AGENT_FLAG + " is <" + flag + ">, but PyTorch takes only the spelling True."));
        } else if ("True".equals(flag) && tidy("TORCHELASTIC_RESTART_COUNT") == null) {
            checks.add(
                    Check.warn(NAME, "Up to PyTorch 2.5, " + AGENT_FLAG + " also needs TORCHELASTIC_RESTART_COUNT=0."));
        }
        ranks(checks);
        return checks.isEmpty() ? List.of(Check.ok(NAME, "The variables are well formed.")) : checks;
    }

    /** No check can see what the script or its launcher will do to the port. */
    List<Check> agentFlag() {
        String message = AGENT_FLAG + " is True, so no rank starts a store. A script that sets its own MASTER_PORT will"
                + " hang, and torchrun without --master-port may pick a port and bypass Muster. For those, put"
                + " `muster run --` before the command.";
        return hasAgentFlag() ? List.of(Check.ok("agent-flag", message)) : List.of();
    }

    /** The likeliest reason, if the variables give one, why nothing listens on MASTER_PORT. */
    String whyNobodyListens() {
        return hasAgentFlag()
                ? " " + AGENT_FLAG
                        + " is True, so no rank will start a store there, and the job will hang. Unset it, or"
                        + " put `muster run --` before the command, which takes any port."
                : "";
    }

    private boolean hasAgentFlag() {
        return "True".equals(tidy(AGENT_FLAG));
    }

    /** What depends on where the store is, and on the size that it expects. */
    List<Check> against(boolean storeIsHere, @Nullable Integer storeWorldSize) {
        List<Check> checks = new ArrayList<>();
        if (storeIsHere && tidy("MASTER_ADDR") != null && !hasAgentFlag()) {
            String message = "The store is on this host, so a rank 0 here would try to bind its port and fail with"
                    + " \"address already in use\". Export " + AGENT_FLAG + "=True and TORCHELASTIC_RESTART_COUNT=0.";
            checks.add(number("RANK") > 0 ? Check.warn("sidecar", message) : Check.fail("sidecar", message));
        }
        long worldSize = number("WORLD_SIZE");
        if (storeWorldSize != null && worldSize > 0 && worldSize != storeWorldSize) {
            checks.add(Check.fail(
                    "world-size", "WORLD_SIZE is " + worldSize + ", but the store expects " + storeWorldSize + "."));
        }
        return checks;
    }

    private void address(List<Check> checks) {
        String host = tidy("MASTER_ADDR");
        String port = tidy("MASTER_PORT");
        if (host == null || port == null) {
            String unset = host != null
                    ? "MASTER_PORT is"
                    : port != null ? "MASTER_ADDR is" : "MASTER_ADDR and MASTER_PORT are";
            checks.add(Check.warn(NAME, unset + " not set. That is fine only if a launcher sets up the workers."));
        }
        if (host != null) {
            ServerAddress parsed = ServerAddress.parse(host, 1);
            if (parsed == null || !parsed.host().equals(host)) {
                checks.add(Check.fail(NAME, "MASTER_ADDR must be a bare host name or address, not <" + host + ">."));
            }
        }
        if (port != null && ServerAddress.portOrZero(port) == 0) {
            String hint = port.startsWith("tcp://") ? " Kubernetes sets it so when a Service is named master." : "";
            checks.add(Check.fail(NAME, "MASTER_PORT must be a number from 1 to 65535, not <" + port + ">." + hint));
        }
    }

    private void ranks(List<Check> checks) {
        for (String name : List.of("RANK", "WORLD_SIZE")) {
            if (tidy(name) != null && number(name) < 0) {
                checks.add(Check.fail(NAME, name + " must be a whole number, not <" + tidy(name) + ">."));
            }
        }
        if (number("WORLD_SIZE") >= 0 && number("RANK") >= number("WORLD_SIZE")) {
            checks.add(Check.fail(NAME, "RANK must be below WORLD_SIZE: ranks count from 0."));
        }
    }

    private long number(String name) {
        String value = tidy(name);
        return value != null && value.matches("[0-9]{1,10}") ? Long.parseLong(value) : -1;
    }
}
