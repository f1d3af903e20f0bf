package dev.muster.internal.cli;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.core.text.Typos;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import picocli.CommandLine.Model.CommandSpec;

/** Warns of {@code MUSTER_*} variables that nothing reads. Their values may be secret, and are never shown. */
final class StrayVariables {
    private static final String PREFIX = "MUSTER_";
    private static final int MOST_WARNINGS = 20;
    private static final int MOST_NAME_CHARS = 100;
    private static final int CHARS_PER_SLIP = 6;

    /** Those of the launcher, the hook and the examples. */
    private static final List<String> WITHOUT_A_FLAG = List.of(
            "MUSTER_JAVA_OPTS",
            "MUSTER_AGENT",
            "MUSTER_ATTEMPT",
            "MUSTER_WATCH_MILLIS",
            "MUSTER_USE_AGENT_STORE",
            "MUSTER_TOKEN",
            "MUSTER_IMAGE");

    /** What Kubernetes sets for each Service whose name starts with muster, besides values that start with tcp://. */
    private static final Pattern SERVICE_LINK = Pattern.compile(".*_(SERVICE_(HOST|PORT.*)|PORT_\\d+_(TCP|UDP).*)");

    private StrayVariables() {}

    /**
     * Warns of every unknown variable. The subcommands are slow to load, so they are consulted only if the server does
     * not know a variable.
     */
    static List<String> forServer(Map<String, String> environment, CommandSpec server, Supplier<CommandSpec> all) {
        if (unknown(environment, namesIn(server)).isEmpty()) {
            return List.of();
        }
        Set<String> known = namesIn(all.get());
        return unknown(environment, known).stream()
                .map(name -> warning(name, known))
                .toList();
    }

    /** Warns only of likely typos, as a job's environment may hold a site's own variables, such as MUSTER_HOME. */
    static List<String> forSubcommand(Map<String, String> environment, CommandSpec own, Supplier<CommandSpec> all) {
        if (unknown(environment, namesIn(own)).isEmpty()) {
            return List.of();
        }
        Set<String> known = namesIn(all.get());
        return unknown(environment, known).stream()
                .filter(name -> meant(name, known).isPresent())
                .map(name -> warning(name, known))
                .toList();
    }

    private static Set<String> namesIn(CommandSpec command) {
        Set<String> names = new TreeSet<>(WITHOUT_A_FLAG);
        command.options().stream()
                .filter(option -> !option.usageHelp() && !option.versionHelp())
                .forEach(option -> names.add(Variables.nameFor(option.longestName())));
        command.subcommands().values().forEach(sub -> names.addAll(namesIn(sub.getCommandSpec())));
        return names;
    }

    private static List<String> unknown(Map<String, String> environment, Set<String> known) {
        return environment.keySet().stream()
                .filter(name -> name.regionMatches(true, 0, PREFIX, 0, PREFIX.length()) && !known.contains(name))
                .filter(name -> name.length() <= MOST_NAME_CHARS
                        && !SERVICE_LINK.matcher(name).matches())
                .filter(name -> Variables.isSet(environment.getOrDefault(name, "")))
                .sorted()
                .limit(MOST_WARNINGS)
                .toList();
    }

    private static String warning(String name, Set<String> known) {
        return Text.printable(name) + " is set, but Muster has no such variable."
                + meant(name, known)
                        .map(other -> " Did you mean " + other + "?")
                        .orElse("");
    }

    private static Optional<String> meant(String name, Set<String> known) {
        String typed = letters(name);
        return known.stream()
                .min(Comparator.comparingInt(other -> Typos.slips(typed, letters(other))))
                .filter(other -> Typos.slips(typed, letters(other)) <= Math.max(1, typed.length() / CHARS_PER_SLIP))
                .or(() -> known.stream()
                        .filter(other -> name.startsWith(other + "_"))
                        .max(Comparator.comparingInt(String::length)));
    }

    private static String letters(String name) {
        return name.substring(PREFIX.length()).toUpperCase(Locale.ROOT).replaceAll("[_-]", "");
    }
}
