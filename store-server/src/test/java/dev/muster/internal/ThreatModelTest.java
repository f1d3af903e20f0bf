package dev.muster.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.assertj.core.api.InstanceOfAssertFactories;
import org.junit.jupiter.api.Test;

class ThreatModelTest {
    private static final Pattern NAMED_TEST = Pattern.compile("`(\\w+)\\.(\\w+)`");

    @Test
    void everyLineNamesTestsThatExist() throws IOException {
        List<Path> sources = new ArrayList<>();
        for (String module : List.of("store-server", "integration-tests")) {
            try (Stream<Path> files = Files.walk(Path.of("..", module, "src/test/java"))) {
                sources.addAll(files.toList());
            }
        }
        List<String> lines = Files.readAllLines(Path.of("../docs/server/security.md")).stream()
                .dropWhile(line -> !line.startsWith("| Who | Can |"))
                .skip(2)
                .takeWhile(line -> line.startsWith("|"))
                .toList();

        assertThat(lines)
                .isNotEmpty()
                .allSatisfy(line -> assertThat(
                                NAMED_TEST.matcher(line.split("\\|", -1)[3]).results())
                        .isNotEmpty()
                        .allSatisfy(test -> assertThat(sources)
                                .filteredOn(source -> source.endsWith(test.group(1) + ".java"))
                                .singleElement(InstanceOfAssertFactories.PATH)
                                .content(StandardCharsets.UTF_8)
                                .contains("void " + test.group(2) + "(")));
    }
}
