package dev.muster.internal.explain.attempts;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.explain.causes.RootCause;
import java.util.List;
import org.junit.jupiter.api.Test;

class NotificationTest {
    @Test
    void anErrorStaysTextInAChat() {
        RootCause cause = new RootCause("exception", List.of(1), List.of("b"), "<!channel> @here a&b, in <module>");

        Notification post = new Notification.Subject("7", new Owner("ml-team", null), "http://s/?job=7")
                .tellOfFailure(cause, "", 5);

        assertThat(post.text())
                .isEqualTo(
                        "Job 7 (owner ml-team) has failed. Cause: &lt;!channel&gt; @\u200bhere a&amp;b, in &lt;module&gt; http://s/?job=7");
        assertThat(post.rootCause()).isEqualTo(cause);
    }
}
