package dev.muster.internal.cli;

import ch.qos.logback.classic.AsyncAppender;
import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.ConsoleAppender;
import ch.qos.logback.core.LayoutBase;
import ch.qos.logback.core.encoder.LayoutWrappingEncoder;
import ch.qos.logback.core.spi.ContextAwareBase;
import com.fasterxml.jackson.annotation.JsonInclude;
import dev.muster.internal.web.api.Json;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.util.Locale;
import org.slf4j.LoggerFactory;

/** Sends logs to standard error. Logback finds this class as a service, which spares it the search for XML. */
public final class Logging extends ContextAwareBase implements Configurator {
    private static final int MOST_QUEUED_LINES = 8192;
    private static final DateTimeFormatter TIME =
            new DateTimeFormatterBuilder().appendInstant(3).toFormatter(Locale.ROOT);

    enum Format {
        TEXT,
        JSON
    }

    enum Threshold {
        DEBUG,
        INFO,
        WARN,
        ERROR
    }

    record JsonLine(
            String time,
            String level,
            String logger,
            String message,
            @JsonInclude(JsonInclude.Include.NON_EMPTY) String error) {}

    /** Until {@link #start}, nothing is logged. */
    @Override
    public ExecutionStatus configure(LoggerContext context) {
        context.getLogger(Logger.ROOT_LOGGER_NAME).setLevel(Level.OFF);
        return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
    }

    static void start(Format format, Threshold threshold) {
        LoggerContext context = (LoggerContext) LoggerFactory.getILoggerFactory();
        LayoutWrappingEncoder<ILoggingEvent> encoder = new LayoutWrappingEncoder<>();
        encoder.setCharset(StandardCharsets.UTF_8);
        encoder.setLayout(new LayoutBase<>() {
            @Override
            public String doLayout(ILoggingEvent event) {
                return format == Format.JSON ? json(event) : text(event);
            }
        });
        encoder.setContext(context);
        encoder.start();
        ConsoleAppender<ILoggingEvent> console = new ConsoleAppender<>();
        console.setContext(context);
        console.setTarget("System.err");
        console.setEncoder(encoder);
        console.start();
        // A full pipe must drop lines, not stall a store.
        AsyncAppender queue = new AsyncAppender();
        queue.setContext(context);
        queue.setQueueSize(MOST_QUEUED_LINES);
        queue.setDiscardingThreshold(0);
        queue.setNeverBlock(true);
        queue.addAppender(console);
        queue.start();
        Logger root = context.getLogger(Logger.ROOT_LOGGER_NAME);
        root.setLevel(Level.toLevel(threshold.name()));
        root.addAppender(queue);
        // Ratis warns of every lost heartbeat, with a stack trace, and below INFO it may print what entries hold.
        context.getLogger("org.apache.ratis").setLevel(threshold == Threshold.DEBUG ? Level.INFO : Level.OFF);
        // Ratis's gRPC logs through java.util.logging, which this leaves without any handler.
        System.getProperties().putIfAbsent("java.util.logging.config.class", Object.class.getName());
    }

    /** Writes out what is queued, for up to a second. */
    static void stop() {
        ((LoggerContext) LoggerFactory.getILoggerFactory()).stop();
    }

    private static String json(ILoggingEvent event) {
        JsonLine line = new JsonLine(
                time(event),
                event.getLevel().toString(),
                event.getLoggerName(),
                event.getFormattedMessage(),
                ThrowableProxyUtil.asString(event.getThrowableProxy()));
        return Json.text(line) + "\n";
    }

    private static String text(ILoggingEvent event) {
        return time(event) + " " + event.getLevel() + " " + event.getFormattedMessage() + "\n"
                + ThrowableProxyUtil.asString(event.getThrowableProxy());
    }

    private static String time(ILoggingEvent event) {
        return TIME.format(Instant.ofEpochMilli(event.getTimeStamp()));
    }
}
