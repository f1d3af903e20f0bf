package dev.muster.internal.net.transport;

import org.slf4j.Logger;

/** Lets a burst of log lines through, and then only a trickle, so that no client can fill a disk. */
public final class LogLimit {
    private static final long MILLIS_PER_SUMMARY = 10_000;

    private final Logger log;
    private final String subject;
    private final long millisPerLine;
    private final long burstMillis;
    private long spentUntilMillis;
    private long dropped;
    private long nextSummaryMillis;

    public LogLimit(Logger log, String subject, int burstLines, long millisPerLine) {
        this.log = log;
        this.subject = subject;
        this.millisPerLine = millisPerLine;
        this.burstMillis = burstLines * millisPerLine;
    }

    public synchronized boolean allows(long nowMillis) {
        long spent = Math.max(spentUntilMillis, nowMillis) + millisPerLine;
        if (spent - nowMillis > burstMillis) {
            dropped++;
            return false;
        }
        spentUntilMillis = spent;
        if (dropped > 0 && nowMillis >= nextSummaryMillis) {
            nextSummaryMillis = nowMillis + MILLIS_PER_SUMMARY;
            log.warn("{} lines about {} were left out of the log; the metrics count them all", dropped, subject);
            dropped = 0;
        }
        return true;
    }
}
