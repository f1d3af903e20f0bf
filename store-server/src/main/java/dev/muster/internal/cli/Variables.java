package dev.muster.internal.cli;

import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.IDefaultValueProvider;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Gives each flag a {@code MUSTER_*} variable. */
final class Variables implements IDefaultValueProvider {
    private final Map<String, String> environment;

    Variables(Map<String, String> environment) {
        this.environment = environment;
    }

    static String nameFor(String flag) {
        return "MUSTER_" + flag.substring(2).replace('-', '_').toUpperCase(Locale.ROOT);
    }

    /** A Kubernetes Service named muster sets MUSTER_PORT=tcp://... in every pod beside it. */
    static boolean isSet(String value) {
        return !value.isBlank() && !value.startsWith("tcp://");
    }

    @Override
    public @Nullable String defaultValue(ArgSpec argument) {
        if (!(argument instanceof OptionSpec option) || option.usageHelp() || option.versionHelp()) {
            return null;
        }
        // Consent to end processes, and the choice of a run to end, must be typed, not inherited.
        if (option.longestName().equals("--yes") || option.longestName().equals("--run")) {
            return null;
        }
        // Whoever exports it to name their own jobs still wants to see everyone's.
        if (option.longestName().equals("--owner") && !(option.command().userObject() instanceof RunCommand)) {
            return null;
        }
        String value =
                environment.getOrDefault(nameFor(option.longestName()), "").strip();
        if (!isSet(value)) {
            return null;
        }
        return !option.typeInfo().isBoolean()
                ? value
                : switch (value.toLowerCase(Locale.ROOT)) {
                    case "1", "yes", "on" -> "true";
                    case "0", "no", "off" -> "false";
                    default -> value;
                };
    }
}
