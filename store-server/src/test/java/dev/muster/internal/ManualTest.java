package dev.muster.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The manual's links lead somewhere, and its users' pages speak their language. The generated flags stand for the help. */
class ManualTest {
    private static final Path ROOT = Path.of("..").toAbsolutePath().normalize();
    private static final Pattern LINK = Pattern.compile("]\\(([^)#\\s]*)(?:#([^)\\s]+))?\\)");
    private static final Pattern CODE = Pattern.compile("(?s)```.*?```|`[^`]*`|]\\([^)]*\\)");
    private static final Pattern PRIVATE_WORD = Pattern.compile(
            "(?i)\\b(seats?|goodbyes?|the wire|keyspaces?|fenc(e|es|ed|ing)|holders?|declared|(?<!torchrun\\s)agents?|(a|the|its) link(?!\\s+token|-))\\b");

    static Stream<Path> pages() throws IOException {
        try (Stream<Path> docs = Files.walk(ROOT.resolve("docs"))) {
            return Stream.concat(
                    Stream.of("README.md", "CHANGELOG.md", "CONTRIBUTING.md").map(ROOT::resolve),
                    docs.filter(file -> file.toString().endsWith(".md")))
                    .toList()
                    .stream();
        }
    }

    @ParameterizedTest
    @MethodSource("pages")
    void everyLinkLeadsToAFileAndAHeading(Path page) throws IOException {
        List<String> broken = new ArrayList<>();
        for (Matcher link = LINK.matcher(Files.readString(page)); link.find(); ) {
            if (!link.group(1).contains("://")) {
                Path target = link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
                if (!Files.exists(target)
                        || (link.group(2) != null && !anchorsOf(target).contains(link.group(2)))) {
                    broken.add(link.group());
                }
            }
        }

        assertThat(broken).as("in %s", page).isEmpty();
    }

    static Stream<Path> usersPages() throws IOException {
        return pages().filter(page -> !page.startsWith(ROOT.resolve("docs/internals"))
                && !page.endsWith("CONTRIBUTING.md")
                && !page.endsWith("glossary.md"));
    }

    @ParameterizedTest
    @MethodSource("usersPages")
    void aUsersPageHasNoneOfTheCodesOwnWords(Path page) throws IOException {
        String prose = CODE.matcher(Files.readString(page)).replaceAll("");

        assertThat(prose.lines().filter(line -> PRIVATE_WORD.matcher(line).find()))
                .as("in %s", page)
                .isEmpty();
    }

    @Test
    void theIndexListsEveryPage() throws IOException {
        Path index = ROOT.resolve("docs/README.md");
        String text = Files.readString(index);

        assertThat(pages().filter(page -> page.startsWith(ROOT.resolve("docs")) && !page.equals(index)))
                .allSatisfy(page ->
                        assertThat(text).contains("(" + ROOT.resolve("docs").relativize(page) + ")"));
    }

    private static List<String> anchorsOf(Path page) throws IOException {
        return Files.readString(page)
                .replaceAll("(?s)```.*?```", "")
                .lines()
                .filter(line -> line.startsWith("#"))
                .map(line -> line.replaceFirst("^#+ ", "")
                        .toLowerCase(Locale.ROOT)
                        .replaceAll("[^\\w -]", "")
                        .replace(' ', '-'))
                .toList();
    }
}
