package dev.muster.it.benchmark;

/**
 * One line of the table: a figure, what it is compared with, and its target if it has one.
 *
 * @param against null for PyTorch's figure in the same workload
 */
record Row(Figure figure, String label, Baseline against, Target target) {
    /** Another workload, on PyTorch's server or on the same Muster. */
    record Baseline(String workload, boolean onPyTorch) {}

    /** What a target limits. */
    enum Measure {
        RATIO,
        FIGURE,
        EXCESS
    }

    record Target(String text, double limit, Measure measure) {
        boolean isMissedBy(double value, double baseline) {
            return switch (measure) {
                case RATIO -> value / baseline > limit;
                case FIGURE -> value >= limit;
                case EXCESS -> value - baseline > limit;
            };
        }
    }

    static Row of(Figure figure) {
        return new Row(figure, figure.label, null, null);
    }

    Row against(String workload, String inWords) {
        return new Row(figure, label + ", against " + inWords, new Baseline(workload, false), target);
    }

    Row againstPyTorchIn(String workload, String inWords) {
        return new Row(figure, label + ", against " + inWords, new Baseline(workload, true), target);
    }

    Row atMost(double ratio) {
        String text = ratio <= 0.5 ? "1/" + Math.round(1 / ratio) : Double.toString(ratio);
        return with(new Target("at most " + text, ratio, Measure.RATIO));
    }

    Row under(int limit) {
        return with(new Target("under " + figure.withUnit(limit), limit, Measure.FIGURE));
    }

    Row exceedingByAtMost(int limit) {
        return with(new Target("at most " + figure.withUnit(limit) + " more", limit, Measure.EXCESS));
    }

    private Row with(Target wanted) {
        return new Row(figure, label, against, wanted);
    }
}
