package dev.muster.internal.web.api;

import dev.muster.internal.explain.diagnosis.Finding;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

public record FindingJson(
        String kind,
        @Nullable String store,
        @Nullable Long run,
        @Nullable String group,
        String message,
        String advice,
        long sinceMillis,
        List<Integer> ranks,
        boolean ranksCut,
        String rankRanges,
        int workerCount,
        List<WorkerJson> workers,
        boolean workersCut) {

    public static FindingJson of(Finding finding, Selection wanted) {
        return new FindingJson(
                finding.kind().label(),
                finding.place().store(),
                finding.place().run(),
                finding.place().group(),
                finding.message(),
                finding.advice(),
                finding.sinceMillis(),
                Arrays.stream(finding.ranks().first(wanted.limit())).boxed().toList(),
                finding.ranks().count() > wanted.limit(),
                Json.ranges(finding.ranks()),
                finding.workers().size(),
                wanted.first(finding.workers(), WorkerJson::of),
                wanted.cuts(finding.workers()));
    }
}
