package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Ports;
import dev.muster.it.support.Project;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The store inside {@code muster run} fills up. */
@Slow
class FullStoreIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = "2.14")
    void theAdviceNamesTheHeapAndFollowingItWorks(Torch torch) {
        Command job = lab.python(torch, "run/filling_worker.py")
                .env("MASTER_ADDR", "localhost")
                .env("MASTER_PORT", Ports.free())
                .rank(0, 1);
        Command wrapped =
                job.wrappedIn(List.of(Project.LAUNCHER, "run", "--")).env("JAVA_HOME", System.getProperty("java.home"));
        job.start().awaitSuccess();

        Command.Result full = wrapped.env("MUSTER_JAVA_OPTS", "-Xmx96m").run();

        assertThat(full.status()).isEqualTo(1);
        assertThat(full.stderr())
                .contains("-Xmx", "MUSTER_JAVA_OPTS")
                .doesNotContain("--max-bytes", "--max-store-bytes");
        assertThat(wrapped.env("MUSTER_JAVA_OPTS", "-Xmx256m").output()).contains("wrote every step");
    }
}
