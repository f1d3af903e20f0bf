package dev.muster.internal.web.monitor;

import dev.muster.internal.core.limits.Recent;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.diagnosis.Finding.Kind;
import dev.muster.internal.host.telemetry.Telemetry;
import io.micrometer.core.instrument.Counter;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;

/** Counts and logs each finding once, when it appears. One thread at a time may use it. */
final class FindingLog {
    static final int MOST_LINES_A_MINUTE = 60;
    private static final int MOST_REMEMBERED = 1024;

    private final Consumer<String> log;
    private final Consumer<Finding> whenRaised;
    private final Map<Kind, Counter> raised;
    private final Set<Object> remembered = Recent.set(MOST_REMEMBERED);
    private Set<Object> known = Set.of();
    private long minute;
    private int lines;
    private long unlogged;

    FindingLog(Consumer<String> log, Telemetry telemetry, Consumer<Finding> whenRaised) {
        this.whenRaised = whenRaised;
        this.raised = telemetry.each(Kind.class, "muster.findings.raised", "Findings raised", "kind", Kind::label);
        this.log = log;
    }

    void update(List<Finding> findings, long nowMillis) {
        if (nowMillis / 60_000 != minute) {
            minute = nowMillis / 60_000;
            lines = 0;
            if (unlogged > 0) {
                log.accept(unlogged + " more findings were not logged. `muster status` lists the current ones.");
                unlogged = 0;
            }
        }
        Set<Object> current = new HashSet<>();
        for (Finding finding : findings) {
            if (current.add(finding.identity())
                    && !known.contains(finding.identity())
                    && remembered.add(finding.episode())) {
                raise(finding);
            }
        }
        known = current;
    }

    private void raise(Finding finding) {
        Objects.requireNonNull(raised.get(finding.kind())).increment();
        whenRaised.accept(finding);
        if (finding.kind() == Kind.REFUSED_CLIENT) {
            return; // Logged already, at the moment of the refusal.
        }
        if (lines == MOST_LINES_A_MINUTE) {
            unlogged++;
            return;
        }
        lines++;
        Finding.Place place = finding.place();
        log.accept(finding.kind().label() + " in job " + place.store()
                + (place.run() == null ? "" : ", run " + place.run()) + ": " + finding.message() + " "
                + finding.advice());
    }
}
