package dev.muster.it.benchmark;

/**
 * One line of the table: a figure, what it is compared with, and its target if it has one.
 *
 * @param against the workload whose figure it is divided by, or null for PyTorch's figure in the same workload
 */
record Row(Figure figure, String label, String against, Target target) {
    /** A limit on the ratio, or on the figure itself. */
    record Target(String text, double limit, boolean onRatio) {}

    static Row of(Figure figure) {
        return new Row(figure, figure.label, null, null);
    }

    Row against(String workload, String inWords) {
        return new Row(figure, label + ", against " + inWords, workload, target);
    }

    Row atMost(double ratio) {
        String text = ratio < 1 ? "1/" + Math.round(1 / ratio) : Double.toString(ratio);
        return new Row(figure, label, against, new Target("at most " + text, ratio, true));
    }

    Row under(int limit) {
        return new Row(figure, label, against, new Target("under " + limit + " " + figure.unit, limit, false));
    }
}
