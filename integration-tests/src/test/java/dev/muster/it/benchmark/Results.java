package dev.muster.it.benchmark;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** The figures of every round, and their medians as a Markdown table. What was not measured is NaN. */
final class Results {
    private final List<Workload> workloads;
    private final List<Contender> contenders;
    private final Map<Cell, List<Double>> samples = new HashMap<>();

    private record Cell(String workload, Contender contender, Figure figure) {}

    Results(List<Workload> workloads, List<Contender> contenders) {
        this.workloads = workloads;
        this.contenders = contenders;
    }

    List<Workload> workloads() {
        return workloads;
    }

    List<Contender> contenders() {
        return contenders;
    }

    void add(Workload workload, Contender contender, Map<Figure, Double> figures) {
        figures.forEach((figure, value) -> samples.computeIfAbsent(
                        new Cell(workload.id(), contender, figure), cell -> new ArrayList<>())
                .add(value));
    }

    double median(String workload, Contender contender, Figure figure) {
        List<Double> sorted = samples.getOrDefault(new Cell(workload, contender, figure), List.of(Double.NaN)).stream()
                .sorted()
                .toList();
        return (sorted.get(sorted.size() / 2) + sorted.get((sorted.size() - 1) / 2)) / 2;
    }

    String table() {
        List<List<String>> lines = new ArrayList<>();
        List<String> headings = new ArrayList<>(List.of("Workload", "Figure"));
        contenders.forEach(contender -> headings.add(contender.name()));
        headings.add("Target");
        for (Workload workload : workloads) {
            String title = workload.title();
            for (Row row : workload.rows()) {
                List<String> line = new ArrayList<>(List.of(title, row.label()));
                contenders.forEach(contender -> line.add(cell(workload, row, contender)));
                line.add(row.target() == null ? "" : row.target().text());
                lines.add(line);
                title = "";
            }
        }
        return aligned(headings, lines);
    }

    private String cell(Workload workload, Row row, Contender contender) {
        double value = median(workload.id(), contender, row.figure());
        if (contender instanceof Contender.Libuv && row.against() != null) {
            value = row.against().onPyTorch() ? baseline(workload, row, contender) : Double.NaN;
        }
        if (Double.isNaN(value)) {
            return "";
        } else if (contender instanceof Contender.Libuv) {
            return row.figure().format(value);
        }
        double baseline = baseline(workload, row, contender);
        double ratio = value / baseline;
        String text = row.figure().format(value);
        if (Double.isFinite(ratio)) {
            text += String.format(Locale.ROOT, ratio < 0.2 ? " (%.3f)" : " (%.2f)", ratio);
        }
        return row.target() != null && row.target().isMissedBy(value, baseline) ? text + " **missed**" : text;
    }

    private double baseline(Workload workload, Row row, Contender muster) {
        Row.Baseline against = row.against() != null ? row.against() : new Row.Baseline(workload.id(), true);
        if (!against.onPyTorch()) {
            return median(against.workload(), muster, row.figure());
        }
        return contenders.stream()
                .filter(Contender.Libuv.class::isInstance)
                .mapToDouble(libuv -> median(against.workload(), libuv, row.figure()))
                .findFirst()
                .orElse(Double.NaN);
    }

    private static String aligned(List<String> headings, List<List<String>> body) {
        List<List<String>> lines = new ArrayList<>(body);
        lines.add(0, headings);
        int[] widths = new int[headings.size()];
        List<String> rule = new ArrayList<>();
        for (int column = 0; column < widths.length; column++) {
            for (List<String> line : lines) {
                widths[column] = Math.max(widths[column], line.get(column).length());
            }
            rule.add("-".repeat(widths[column]));
        }
        lines.add(1, rule);
        StringBuilder text = new StringBuilder();
        for (List<String> line : lines) {
            for (int column = 0; column < widths.length; column++) {
                String cell = line.get(column);
                text.append("| ").append(cell).append(" ".repeat(widths[column] - cell.length() + 1));
            }
            text.append("|\n");
        }
        return text.toString();
    }
}
