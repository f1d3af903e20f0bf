package dev.muster.internal.explain.attempts;

import dev.muster.internal.explain.causes.RootCause;
import dev.muster.internal.explain.diagnosis.Finding;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What {@code --notify} posts. Its components are the fields of the JSON.
 *
 * @param text all of it in sentences, for a chat
 * @param mrkdwn keeps Slack from reading {@code __init__} as italics
 */
public record Notification(
        String event,
        String job,
        @Nullable String jobName,
        @Nullable String owner,
        @Nullable RootCause rootCause,
        String link,
        long atMillis,
        String text,
        boolean mrkdwn) {
    private static final Pattern CALLS_EVERYONE = Pattern.compile("(?i)@(?=(all|channel|everyone|here)\\b)");

    public enum Event {
        FAILURE,
        HANG,
        RESTART;

        public static Event of(@Nullable RootCause cause) {
            return cause != null && cause.hasHung() ? HANG : FAILURE;
        }
    }

    /** A job as the reader knows it. The link is to its status page. */
    public record Subject(String job, Owner owner, String link) {
        /** The news follows the job's name, such as {@code has failed.} */
        public Notification tell(Event event, String news, @Nullable RootCause cause, long atMillis) {
            String text = "Job " + job + owner.inBrackets() + " " + news
                    + (cause == null ? "" : " Cause: " + cause.message());
            return new Notification(
                    event.name().toLowerCase(Locale.ROOT),
                    job,
                    owner.jobName(),
                    owner.user(),
                    cause,
                    link,
                    atMillis,
                    // Nobody who reads a chat can open another host's loopback.
                    (forChat(text) + " " + (link.contains("://127.0.0.1:") ? "" : link)).strip(),
                    false);
        }

        public Notification tellOfFailure(@Nullable RootCause cause, String outlook, long atMillis) {
            Event event = Event.of(cause);
            return tell(
                    event, ((event == Event.HANG ? "has hung. " : "has failed. ") + outlook).strip(), cause, atMillis);
        }

        /** For a finding, which may yet clear by itself. */
        public Notification tellOfStall(String finding, long atMillis) {
            return tell(Event.HANG, "may have hung. " + finding, null, atMillis);
        }
    }

    /** Whether a finding of this kind is posted as a hang. */
    public static boolean isStall(String kind) {
        return Stream.of(
                        Finding.Kind.STUCK_COLLECTIVE,
                        Finding.Kind.NO_PROGRESS,
                        Finding.Kind.MISSING_RANK,
                        Finding.Kind.STALLED_WAIT)
                .anyMatch(one -> one.label().equals(kind));
    }

    /** Chats read angle brackets as links and mentions, and show these three entities as the characters. */
    private static String forChat(String text) {
        return CALLS_EVERYONE
                .matcher(text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
                .replaceAll("@\u200b");
    }
}
