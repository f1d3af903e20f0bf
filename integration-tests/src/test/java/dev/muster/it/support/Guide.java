package dev.muster.it.support;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Types the commands of a page of the manual into a shell, and checks that they print what the page shows.
 *
 * <p>A command follows {@code $} in a {@code console} block, or {@code node-b$} for another shell. Its output is the lines
 * below it, where {@code ...} stands for any lines. After {@code &}, they are awaited while the command runs on.
 */
public final class Guide {
    private static final Pattern BLOCK = Pattern.compile("(?ms)^```console\n(.*?)^```$");
    private static final Pattern STEP =
            Pattern.compile("(?m)^([\\w-]*)\\$ ((?:.*\\\\\n)*.*)\n((?:(?![\\w-]*\\$ ).*\n)*)");

    /** What differs from one time to the next: how the page shows it, and what may stand in its place. */
    private static final List<Map.Entry<String, String>> VARYING = List.of(
            Map.entry("\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d", "[\\d-]{10}\\s+[\\d:]{8}"),
            Map.entry("(?:up to )?\\b(?:\\d+(?:ms|[smh]))+\\b", "(?:up\\s+to\\s+)?(?:\\d+(?:ms|[smh]))+"),
            Map.entry("(?<=pid )\\d+|(?<=127\\.0\\.0\\.1:)[3-6]\\d{4}|\\d+(?= (?:keys|connections)\\b)", "\\d+"),
            Map.entry("(?<![\\w.=-])\\d+\\.\\d+(?![\\w.])|\\d+(?= collectives a)", "[\\d.]+"),
            Map.entry("(?<=-)[0-9a-f]{10,12}\\b|(?<=muster-examples-)\\w+", "\\w+"),
            Map.entry("/home/me/muster", "\\S*"),
            Map.entry("(?<=owner )me\\b", "[\\w.-]+"),
            Map.entry("\\s+", "\\s+"));

    private static final Pattern ANY_VARYING = Pattern.compile(
            VARYING.stream().map(one -> "(" + one.getKey() + ")").collect(Collectors.joining("|")));

    private record Step(String shell, String command, String output) {}

    private final String page;
    private final List<Step> steps;

    /** The page is named from the project's root. */
    public Guide(String page) {
        this.page = page;
        String text = Io.unchecked(() -> Files.readString(Project.ROOT.resolve(page)));
        assertThat(text).as("every command of %s is one that is run", page).doesNotContain("```sh");
        steps = BLOCK.matcher(text)
                .results()
                .flatMap(block -> STEP.matcher(block.group(1)).results())
                .map(step -> new Step(step.group(1), step.group(2), step.group(3)))
                .toList();
        assertThat(steps).isNotEmpty();
    }

    /** The function is given a prompt's name, and returns how to start bash there, in the lab's folder. */
    public void play(Lab lab, Function<String, Command> bash) {
        for (String folder : List.of("examples", "docker")) {
            Io.unchecked(() -> Files.createSymbolicLink(lab.directory().resolve(folder), Project.ROOT.resolve(folder)));
        }
        Map<String, Child> shells = new HashMap<>();
        for (Step step : steps) {
            Child shell = shells.computeIfAbsent(
                    step.shell, name -> bash.apply(name).named("shell").start());
            int from = shell.output().length();
            String mark = "[step " + from + " is done]";
            // A command that reads its input, as srun does, must not take the shell's.
            shell.send("{ " + step.command + "\n} < /dev/null; echo '" + mark + "'");
            shell.awaitLine(mark);
            Runnable check = () -> assertThat(shell.output().substring(from).replace(mark + "\n", ""))
                    .as("%s: $ %s", page, step.command)
                    .containsPattern(patternOf(step.output));
            if (step.command.endsWith("&")) {
                Wait.eventually().untilAsserted(check::run);
            } else {
                check.run();
            }
        }
    }

    static Pattern patternOf(String shown) {
        return Pattern.compile(
                Stream.of(shown.split("(?m)^ *\\.\\.\\.$", -1))
                        .map(part -> regexOf(part.strip()))
                        .collect(Collectors.joining(".*?")),
                Pattern.DOTALL);
    }

    private static String regexOf(String shown) {
        StringBuilder regex = new StringBuilder();
        int end = 0;
        for (MatchResult varying : ANY_VARYING.matcher(shown).results().toList()) {
            int kind = IntStream.range(0, VARYING.size())
                    .filter(i -> varying.group(i + 1) != null)
                    .findFirst()
                    .orElseThrow();
            regex.append(Pattern.quote(shown.substring(end, varying.start())))
                    .append(VARYING.get(kind).getValue());
            end = varying.end();
        }
        return regex.append(Pattern.quote(shown.substring(end))).toString();
    }
}
