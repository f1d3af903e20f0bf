package dev.muster.internal.cli.status;

import static dev.muster.internal.cli.client.JsonText.text;

import dev.muster.internal.explain.attempts.Owner;
import tools.jackson.databind.JsonNode;

/** Collects lines for a terminal. */
final class Screen {
    private static final int WIDTH = 100;

    private final StringBuilder out = new StringBuilder();
    private final boolean colour;

    Screen(boolean colour) {
        this.colour = colour;
    }

    /** For example {@code rank 2, pid 4242 on node-b}. */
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

    String bold(String text) {
        return paint("1", text);
    }

    String red(String text) {
        return paint("1;31", text);
    }

    String green(String text) {
        return paint("32", text);
    }

    void wrap(String firstIndent, String indent, String text) {
        String rest = text;
        String lead = firstIndent;
        while (lead.length() + rest.length() > WIDTH) {
            int cut = rest.lastIndexOf(' ', WIDTH - lead.length());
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

    private String paint(String code, String text) {
        return colour ? "\033[" + code + "m" + text + "\033[0m" : text;
    }

    void line(String text) {
        out.append(text).append('\n');
    }

    @Override
    public String toString() {
        return out.toString();
    }
}
