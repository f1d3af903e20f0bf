package dev.muster.it.support;

import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * A Python process that runs what the test tells it to. In scope are {@code os}, {@code timedelta}, {@code torch},
 * {@code dist} and {@code connect(port, host=, timeout=, world_size=)}, which makes a {@code TCPStore} client.
 */
public final class Console {
    private final Child process;
    private int sent;
    private int answered;

    /** Takes {@link Lab#consoleCommand}, with any variables or host added. */
    public Console(Command command) {
        this(command.start());
    }

    /** Takes that command once it runs, perhaps under a wrapper. */
    public Console(Child process) {
        this.process = process;
    }

    public Child process() {
        return process;
    }

    /** Runs an expression or statements, and returns the value's {@code repr}. */
    public String run(String code) {
        begin(code);
        return value();
    }

    /** Runs code that must raise, and returns {@code Type: message}. */
    public String fail(String code) {
        begin(code);
        return error();
    }

    /** Starts code that may block. Collect its outcome with {@link #value} or {@link #error}. */
    public void begin(String code) {
        process.send(JsonMapper.shared().writeValueAsString(code));
        sent++;
    }

    public boolean isBusy() {
        return sent > 0 && !process.output().contains("\n" + marker(sent - 1));
    }

    public String value() {
        return outcome("value");
    }

    public String error() {
        return outcome("error");
    }

    /** Ends the process as a script does that has run to its last line. */
    public void finish() {
        begin("raise SystemExit");
        process.awaitSuccess();
    }

    private String outcome(String expected) {
        String marker = marker(answered++);
        String line = process.awaitLine(marker);
        JsonNode outcome = JsonMapper.shared().readTree(line.substring(line.indexOf('{')));
        if (!outcome.has(expected)) {
            throw new AssertionError("expected a Python " + expected + " from " + process + ", but got " + outcome);
        }
        return outcome.get(expected).asString();
    }

    private static String marker(int number) {
        return "[" + number + "] {";
    }
}
