package dev.muster.internal.host.replica;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The agents of a job that are out of touch, and may yet resume their links.
 *
 * @param hosts one for each such agent
 * @param wholeHosts those of them on which no other agent of the job is in touch
 */
public record Absences(List<String> hosts, Set<String> wholeHosts) {
    public static final Absences NONE = new Absences(List.of(), Set.of());

    static Absences among(Collection<LinkState> links) {
        List<String> hosts = links.stream()
                .filter(LinkState::isAbsent)
                .map(link -> link.agent().host())
                .toList();
        Set<String> whole = new HashSet<>(hosts);
        links.stream()
                .filter(link -> !link.isAbsent())
                .forEach(link -> whole.remove(link.agent().host()));
        return new Absences(hosts, whole);
    }
}
