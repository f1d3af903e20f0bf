package dev.muster.internal.cli;

import dev.muster.internal.explain.attempts.Owner;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds whose a command is, and what they call it. */
final class JobOwner {
    private static final List<String> USERS = List.of("SLURM_JOB_USER", "PBS_O_LOGNAME", "LSFUSER", "SUDO_USER");
    private static final List<String> NAMES = List.of("SLURM_JOB_NAME", "PBS_JOBNAME", "LSB_JOBNAME");
    /** What Slurm calls a job that was given no name: its first word. */
    private static final Set<String> NO_NAMES = Set.of("muster", "wrap", "bash", "sh", "interactive");

    private static final Pattern SCRIPT = Pattern.compile("(?:[^\\s=]*/)?([\\p{L}\\p{N}_][^\\s/=]*\\.(?:py|sh))");

    private JobOwner() {}

    /** @param given by {@code --owner} */
    static Owner of(@Nullable String given, Map<String, String> variables, List<String> command) {
        // Java says "?" for a user without an account, as in many containers.
        Stream<String> users = Stream.of(
                        Stream.ofNullable(given),
                        USERS.stream().map(name -> variables.getOrDefault(name, "")),
                        Stream.of(System.getProperty("user.name"), variables.getOrDefault("USER", "")))
                .flatMap(some -> some);
        Stream<String> scripts = command.stream()
                .flatMap(word -> Stream.of(word.split("[\\s;]+", -1)))
                .map(SCRIPT::matcher)
                .filter(Matcher::matches)
                .map(found -> found.group(1));
        return new Owner(
                users.filter(user -> !user.isBlank() && !user.equals("?"))
                        .findFirst()
                        .orElse(null),
                Stream.concat(NAMES.stream().map(name -> variables.getOrDefault(name, "")), scripts)
                        .filter(name -> !name.isBlank() && !NO_NAMES.contains(name))
                        .findFirst()
                        .orElse(null));
    }
}
