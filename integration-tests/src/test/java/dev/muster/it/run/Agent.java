package dev.muster.it.run;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** A command that runs under {@code muster run --report}. */
public record Agent(Child process, Path reportFile) {
    private static final AtomicInteger REPORTS = new AtomicInteger();

    public static Agent start(Lab lab, Command command, Object... flags) {
        Path report = lab.directory().resolve("report" + REPORTS.incrementAndGet() + ".json");
        List<Object> wrapper = new ArrayList<>(Shells.CLEAN);
        wrapper.addAll(Shells.jar(lab));
        wrapper.addAll(List.of(flags));
        wrapper.addAll(List.of("--report", report, "--"));
        return new Agent(command.wrappedIn(wrapper).named("muster-run").start(), report);
    }

    /** The flag that joins this server. */
    static String server(MusterProcess muster) {
        return "--server=" + muster.address() + ":" + muster.adminPort();
    }

    /** Waits for the end, whatever the status. */
    public Report report() {
        int status = process.awaitExit();
        Report report = Report.read(reportFile);
        assertThat(report.exitStatus()).isEqualTo(status);
        assertThat(process.output()).as("a Java stack trace").doesNotContain("\tat ");
        return report;
    }

    /** Muster's own. */
    List<String> lines() {
        return process.lines().stream()
                .filter(line -> line.startsWith("muster: "))
                .toList();
    }
}
