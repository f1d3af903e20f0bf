package dev.muster.internal.explain.diagnosis;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/**
 * A finding as it is read in a log or a terminal: what happened, who and where, and what to do.
 *
 * @param headline the first sentence, which follows the finding's kind
 * @param details the other sentences, and then when and in which job
 */
public record FindingLayout(String headline, List<String> details, String next) {
    private static final Pattern BETWEEN_SENTENCES = Pattern.compile("(?<=\\.) (?=[A-Z0-9])");

    /**
     * Gives each sentence a line.
     *
     * @param job empty if the finding is of no job, as {@code run} is if it is of no run
     */
    public static FindingLayout of(String message, String advice, String since, String job, String run) {
        List<String> sentences =
                new ArrayList<>(BETWEEN_SENTENCES.splitAsStream(message).toList());
        String headline = sentences.isEmpty() ? "" : sentences.remove(0);
        sentences.add("Since " + since + (job.isEmpty() ? ", on the admin port" : ", in job " + job)
                + (run.isEmpty() ? "" : ", run " + run) + ".");
        return new FindingLayout(headline, sentences, "Next: " + advice);
    }
}
