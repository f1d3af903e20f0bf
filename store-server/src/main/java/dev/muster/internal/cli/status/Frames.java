package dev.muster.internal.cli.status;

import dev.muster.internal.explain.diagnosis.Phrases;
import dev.muster.internal.node.common.Terminal;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Draws text over what a terminal showed before, without a flicker and without scrolling. */
final class Frames {
    private static final String HOME = "\033[H";
    private static final String CLEAR_REST_OF_LINE = "\033[K";
    private static final String CLEAR_REST_OF_SCREEN = "\033[J";

    record Size(int rows, int columns) {
        static final Size USUAL = new Size(24, 80);
    }

    private Frames() {}

    static String overTheLast(String text) throws InterruptedException {
        return HOME
                + fit(text, size()).stream()
                        .map(line -> line + CLEAR_REST_OF_LINE + "\n")
                        .collect(Collectors.joining())
                + CLEAR_REST_OF_SCREEN;
    }

    /** The last row is left for the cursor. A line that is too long takes several rows. */
    static List<String> fit(String text, Size size) {
        List<String> lines = text.lines().toList();
        List<String> shown = new ArrayList<>();
        int rowsLeft = size.rows - 2;
        for (String line : lines) {
            rowsLeft -= 1 + Math.max(0, Screen.withoutColour(line).length() - 1) / size.columns;
            if (rowsLeft < 0) {
                shown.add("... and " + Phrases.count((long) lines.size() - shown.size(), "more line"));
                break;
            }
            shown.add(line);
        }
        return shown;
    }

    /** It is asked each time, as the window may have been resized. */
    private static Size size() throws InterruptedException {
        try {
            Process stty = new ProcessBuilder("stty", "size")
                    .redirectInput(Terminal.OUT.device().toFile())
                    .redirectError(ProcessBuilder.Redirect.DISCARD)
                    .start();
            Matcher size = Pattern.compile("([1-9]\\d{0,4}) ([1-9]\\d{0,4})")
                    .matcher(new String(stty.getInputStream().readAllBytes(), StandardCharsets.US_ASCII));
            stty.waitFor();
            return size.find()
                    ? new Size(Integer.parseInt(size.group(1)), Integer.parseInt(size.group(2)))
                    : Size.USUAL;
        } catch (IOException noStty) {
            return Size.USUAL;
        }
    }
}
