package dev.muster.internal.web.monitor;

import dev.muster.internal.core.text.Text;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.explain.history.PastRun;
import java.util.ArrayList;
import java.util.List;

/** The findings of one run, oldest first, as the history will have them. */
final class RunNotes {
    static final int MOST_FINDINGS = 16;
    private static final int MOST_HOSTS = 32;
    private static final int MOST_MESSAGE_CHARS = 2000;

    private record Entry(Object episode, Object trouble, PastRun.Note note) {}

    private final List<Entry> entries = new ArrayList<>();
    private boolean cut;

    /** Those that an earlier leader left. They are known again by their kind and their beginning. */
    static RunNotes of(List<PastRun.Note> inherited) {
        RunNotes notes = new RunNotes();
        for (PastRun.Note note : inherited) {
            Object episode = List.of(note.kind(), note.sinceMillis());
            boolean isCollective = note.kind().equals(Finding.Kind.STUCK_COLLECTIVE.label());
            notes.entries.add(
                    new Entry(episode, isCollective ? Finding.withoutDurations(note.message()) : episode, note));
        }
        return notes;
    }

    /** Returns whether it is new. */
    boolean saw(Finding finding, long nowMillis) {
        Object episode = finding.episode();
        for (int i = 0; i < entries.size(); i++) {
            Entry known = entries.get(i);
            if (known.episode.equals(episode)
                    || known.episode.equals(List.of(finding.kind().label(), finding.sinceMillis()))) {
                PastRun.Note note = known.note;
                entries.set(
                        i,
                        new Entry(
                                episode,
                                known.trouble,
                                new PastRun.Note(
                                        note.kind(),
                                        note.message(),
                                        note.advice(),
                                        note.sinceMillis(),
                                        nowMillis,
                                        note.hosts())));
                return false;
            }
        }
        // If a trouble comes and goes, as at each checkpoint, keep only its last occurrence, which may be the fatal
        // one.
        Object trouble = troubleOf(finding);
        entries.removeIf(known -> known.trouble.equals(trouble));
        if (entries.size() == MOST_FINDINGS) {
            // Drop from the middle, because the first findings may show the cause and the last ones how the run ended.
            entries.remove(MOST_FINDINGS / 2);
            cut = true;
        }
        entries.add(new Entry(
                episode,
                trouble,
                new PastRun.Note(
                        finding.kind().label(),
                        Text.cut(finding.message(), MOST_MESSAGE_CHARS),
                        Text.cut(finding.advice(), MOST_MESSAGE_CHARS),
                        finding.sinceMillis(),
                        nowMillis,
                        slowHostsOf(finding))));
        return true;
    }

    List<PastRun.Note> seenSince(long millis) {
        return entries.stream()
                .map(Entry::note)
                .filter(note -> note.lastSeenMillis() >= millis)
                .toList();
    }

    boolean isCut() {
        return cut;
    }

    /** A run has one stuck collective at a time, but one with other ranks or lines is another trouble. */
    private static Object troubleOf(Finding finding) {
        return finding.kind() == Finding.Kind.STUCK_COLLECTIVE
                ? Finding.withoutDurations(Text.cut(finding.message(), MOST_MESSAGE_CHARS))
                : finding.identity();
    }

    private static List<String> slowHostsOf(Finding finding) {
        return finding.kind() != Finding.Kind.SLOW_RANK
                ? List.of()
                : finding.workers().stream()
                        .map(worker -> Text.printable(worker.hostOrAddress()))
                        .distinct()
                        .limit(MOST_HOSTS)
                        .toList();
    }
}
