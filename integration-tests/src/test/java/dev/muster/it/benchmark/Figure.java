package dev.muster.it.benchmark;

import java.util.Locale;

/** Something that a workload measures. Less is better in each. */
enum Figure {
    DELAY("Delay before the command starts", "ms"),
    INIT("`init_process_group`", "ms"),
    SUBGROUPS("30 `new_group` calls", "ms"),
    REQUESTS("3,000 `store.add` calls of one rank", "ms"),
    WHOLE_JOB("From launch to exit", "ms"),
    WALL("Wall time", "ms"),
    CPU("Server CPU", "ms"),
    CPU_PER_RANK("Server CPU for each rank", "µs"),
    AGENTS_CPU("CPU of all `muster run`", "ms"),
    ALL_CPU("CPU of the server and all `muster run`", "ms"),
    POLLING_CPU("Server CPU while they poll", "% of a core"),
    AGENT_MEMORY("Peak memory of `muster run`", "MiB"),
    STEP_ADDED("Added to a step", "%"),
    WATCHING_CPU("CPU of the hook and muster run", "% of the job's cores"),
    FRAMES("Sent to the server", "frames a minute"),
    TRAFFIC("The same in bytes", "B a minute"),
    UNRECOVERED("Faults that it never got past", "of 10"),
    TIME_LOST("Time lost for each fault", "s"),
    TO_NEXT_ATTEMPT("Longest from a crash or the deadline to the next attempt", "s"),
    MEMORY("Peak memory", "MiB"),
    IDLE_MEMORY("Idle memory", "MiB"),
    P99("p99 of a poll", "ms"),
    P99_ADDED_BY_SCRAPES("Added by scrapes", "ms"),
    P99_ADDED_BY_STATUS("Added by status calls", "ms");

    final String label;
    final String unit;

    Figure(String label, String unit) {
        this.label = label;
        this.unit = unit;
    }

    String format(double value) {
        double size = Math.abs(value);
        return withUnit(String.format(
                Locale.ROOT, size >= 20 || this == UNRECOVERED ? "%,.0f" : size >= 2 ? "%.1f" : "%.2f", value));
    }

    String withUnit(Object number) {
        return number + (unit.startsWith("%") ? "" : " ") + unit;
    }
}
