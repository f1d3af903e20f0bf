package dev.muster.internal.cli.env;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.cli.env.Recipe.Placement;
import dev.muster.internal.cli.env.Recipe.Stack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** docs/reference/launchers.md shows what {@code muster env} prints. */
class RecipePageTest {
    private static final ServerAddress STORE = new ServerAddress("10.0.0.5", 29500);

    @ParameterizedTest
    @EnumSource
    void thePageHasEachStackAndTheLinesThatAllShare(Stack stack) throws IOException {
        String page = Files.readString(Path.of("../docs/reference/launchers.md"));
        assertThat(page).contains("\n| `" + stack + "` |");
        for (Placement placement : Placement.values()) {
            assertThat(Recipe.of(stack, placement, STORE).shellLines())
                    .startsWith(block(page, "# Every recipe, " + placement).toArray(String[]::new));
        }
    }

    /** The lines of the code block that has this first line. */
    private static List<String> block(String page, String firstLine) {
        Matcher found =
                Pattern.compile("(?s)```sh\n" + firstLine + "\n(.*?)```").matcher(page);
        assertThat(found.find()).as("a block that starts with " + firstLine).isTrue();
        return found.group(1).lines().toList();
    }
}
