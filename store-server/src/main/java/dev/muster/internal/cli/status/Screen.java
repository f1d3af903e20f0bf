package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;

import dev.muster.internal.explain.attempts.Owner;
import dev.muster.internal.explain.diagnosis.ErrorTexts;
import dev.muster.internal.explain.diagnosis.FindingLayout;
import dev.muster.internal.node.common.Terminal;
import dev.muster.internal.node.common.Terminal.Style;
import tools.jackson.databind.JsonNode;

/** Collects lines for a terminal. */
final class Screen {
    private static final int WIDTH = 100;

    private final StringBuilder out = new StringBuilder();
    private final boolean colour;

    Screen() {
        this(Terminal.OUT.hasColour());
    }

    Screen(boolean colour) {
        this.colour = colour;
    }

    /** For example {@code rank 2, pid 4242 on node-b}. */
    /** Which rank --hang-timeout ended first is chance, and that rank may be healthy. */
    static boolean isWorthNaming(JsonNode firstFailure) {
        return firstFailure.isObject() && !text(firstFailure, "error").equals(ErrorTexts.ENDED_FOR_A_HANG);
    }

    static String who(JsonNode worker) {
        return (worker.hasNonNull("rank") ? "rank " + text(worker, "rank") + ", " : "")
                + (worker.hasNonNull("pid") ? "pid " + text(worker, "pid") + " " : "") + "on "
                + text(worker, worker.hasNonNull("host") ? "host" : "address");
    }

    /** To follow the name of a job. Empty if it has none. */
    static String owner(JsonNode job) {
        return new Owner(text(job, "owner"), text(job, "jobName")).inBrackets();
    }

    /** Shows that of a run, if it has one. */
    void rootCause(JsonNode run, String indent) {
        if (run.hasNonNull("rootCause")) {
            wrap(indent + "cause: ", indent + "  ", text(run.path("rootCause"), "message"));
        }
    }

    /** The advice is given apart, as it may have been addressed to a server. */
    void finding(JsonNode finding, String advice) {
        String kind = text(finding, "kind");
        FindingLayout layout = FindingLayout.of(
                text(finding, "message"),
                advice,
                HistoryCommand.time(finding, "sinceMillis"),
                text(finding, "store"),
                text(finding, "run"));
        wrap(red(kind) + ": ", "    ", layout.headline());
        layout.details().forEach(detail -> wrap("  ", "    ", detail));
        wrap("  ", "    ", layout.next());
    }

    /** A job's health, in its colour. Green is only for one that is known to be well. */
    String health(String state) {
        return switch (state.strip()) {
            case "failed", "stuck" -> red(state);
            case "unknown", "slow", "warning", "paused" -> paint(Style.YELLOW, state);
            case "moving" -> paint(Style.GREEN, state);
            default -> state;
        };
    }

    String bold(String text) {
        return paint(Style.BOLD, text);
    }

    String faint(String text) {
        return paint(Style.FAINT, text);
    }

    String red(String text) {
        return paint(Style.RED, text);
    }

    void wrap(String firstIndent, String indent, String text) {
        String rest = text;
        String lead = firstIndent;
        while (withoutColour(lead).length() + rest.length() > WIDTH) {
            int cut = rest.lastIndexOf(' ', WIDTH - withoutColour(lead).length());
            cut = cut > 0 ? cut : rest.indexOf(' ', 1);
            if (cut < 0) {
                break;
            }
            line(lead + rest.substring(0, cut));
            rest = rest.substring(cut + 1);
            lead = indent;
        }
        line(lead + rest);
    }

    private String paint(Style style, String text) {
        return colour ? style.paint(text) : text;
    }

    static String withoutColour(String text) {
        return text.replaceAll("\033\\[[\\d;]*m", "");
    }

    void line(String text) {
        out.append(text).append('\n');
    }

    @Override
    public String toString() {
        return out.toString();
    }
}
