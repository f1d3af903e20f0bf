package dev.muster.internal.web.monitor;

import java.util.LinkedHashSet;
import java.util.Set;
import java.util.stream.Stream;

/** The jobs that have series of their own. One keeps its place while it qualifies, or its alerts and graphs would have gaps. */
final class NamedJobs {
    /** Prometheus keeps the label {@code job} for the scrape's own name. */
    static final String LABEL = "job_name";

    private final int most;
    private final Set<String> names = new LinkedHashSet<>();

    NamedJobs(int most) {
        this.most = most;
    }

    void chooseFrom(Set<String> candidates) {
        names.retainAll(candidates);
        candidates.stream().takeWhile(job -> names.size() < most).forEach(names::add);
    }

    Stream<String> stream() {
        return names.stream();
    }
}
