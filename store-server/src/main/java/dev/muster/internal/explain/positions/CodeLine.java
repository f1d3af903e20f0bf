package dev.muster.internal.explain.positions;

/** One frame of a stack. Its text is the process's own, and may hold anything. */
public record CodeLine(String file, int line, String function) {
    /** For example {@code train.py:88}. */
    public String place() {
        return file.substring(file.lastIndexOf('/') + 1) + ":" + line;
    }

    long bytes() {
        return 128 + 2L * (file.length() + function.length());
    }
}
