package dev.muster.internal.node.process;

import dev.muster.internal.core.text.Text;

/** A process that has outlived the command, as a message names it. */
public record Leftover(long pid, String command) {
    private static final int MOST_CHARS = 80;

    static Leftover of(Proc process) {
        String line = Text.withoutWebhook(String.join(" ", process.arguments()).strip());
        // The program's folder would crowd out its arguments.
        String shown = RawText.shown(line.replaceFirst("^/\\S*/", ""));
        return new Leftover(
                process.pid(), shown.length() > MOST_CHARS ? shown.substring(0, MOST_CHARS) + "..." : shown);
    }
}
