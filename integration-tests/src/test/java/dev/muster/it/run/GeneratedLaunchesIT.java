package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Generated launches give the same results bare and wrapped. {@code scripts/compare-launches} runs thousands. */
@Slow
class GeneratedLaunchesIT {
    /** A job with a subgroup, and a re-init that has no part in the fault. */
    private static final int SEED_WITH_SUBGROUP = 446;

    /** Stands in for a Muster under which a subgroup's ranks each work alone. */
    private static final String FAULTY_HOOK = """
            import torch.distributed as dist
            all_reduce = dist.all_reduce
            dist.all_reduce = lambda tensor, group: group or all_reduce(tensor)
            """;

    /** Stands in for a Muster that takes a clean destroy for a crash. */
    private static final String BLAMING_HOOK = """
            import sys, torch.distributed as dist
            destroy = dist.destroy_process_group
            exits = sys.modules["_muster_hook.patches.exits"].EXITS
            dist.destroy_process_group = lambda: (dist.barrier(), exits._report(ValueError("made up")), destroy())
            """;

    @RegisterExtension
    final Lab lab = new Lab();

    @BeforeEach
    void needsNamespaces() {
        Requires.program("ip");
        Command unshare = lab.command(Requires.program("unshare"), "-rnpf", "--mount-proc", "true");
        Requires.that(unshare.run().status() == 0, "the right to make namespaces");
    }

    @Test
    void everyKindOfLaunchIsTheSameUnderMuster() {
        String output = compare(Torch.newest(), Project.JAR)
                .args("--handful", "--count=2000", "--workers=2", "--shrink=0")
                .output();

        assertThat(output)
                .contains("Kinds that did not occur: 0")
                .containsPattern("same, 0 different, 0 fail bare; Muster saw [1-9]\\d+ runs");
    }

    @Test
    void aWrongSumIsFoundShrunkAndReplayed() throws IOException {
        Path folder = lab.scratch();
        Files.writeString(folder.resolve("sitecustomize.py"), FAULTY_HOOK);
        Path wrapper = Files.writeString(folder.resolve("wrapper"), "shift 2; PYTHONPATH=${0%/*} exec \"$@\"");
        // The oldest release is the quickest to import.
        Command compare = compare(Torch.matrix().get(0), "sh " + wrapper).args("--workers=1");
        Path shrunk = lab.directory().resolve("seed-" + SEED_WITH_SUBGROUP + "-shrunk.py");

        Command.Result found = compare.args(SEED_WITH_SUBGROUP).run();
        Command.Result replayed = compare.args(shrunk).run();

        assertThat(compare.args("--print", SEED_WITH_SUBGROUP).output()).contains("second sum");
        assertThat(shrunk).content().contains("subgroup").doesNotContain("second sum");
        assertThat(found.status()).isOne();
        assertThat(replayed.status()).isOne();
        assertThat(replayed.output()).contains("a rank 1 sum of a subgroup: 3 bare, 2 wrapped");
    }

    @Test
    void blameOfAHealthyRankIsFound() throws IOException {
        Path folder = lab.scratch();
        Files.writeString(folder.resolve("sitecustomize.py"), BLAMING_HOOK);
        Path wrapper = Files.writeString(
                folder.resolve("wrapper"),
                "PYTHONPATH=${0%%/*} exec '%s' -jar '%s' \"$@\"".formatted(Project.JAVA, Project.JAR));

        Command.Result found = compare(Torch.matrix().get(0), "sh " + wrapper)
                .args("--workers=1", "--shrink=0", SEED_WITH_SUBGROUP)
                .run();

        assertThat(found.status()).isOne();
        assertThat(found.output()).contains("seed-" + SEED_WITH_SUBGROUP + ": blame", "Error: made up");
    }

    private Command compare(Torch torch, Object muster) {
        return lab.command(Project.ROOT.resolve("scripts/compare-launches"), torch.version())
                .args("--muster", muster, "--out", lab.directory());
    }
}
