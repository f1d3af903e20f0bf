package dev.muster.internal.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Plays a conversation with a store, written as docs/internals/runs.md writes them, and checks what follows each arrow. The store is
 * written to bytes and read back after every line, so each transcript tests that too.
 */
public final class Transcript {
    private static final Pattern OPENS =
            Pattern.compile("(join|connect)s?( without a pid| before 2\\.2| with (\\w+)'s pid)?( from (\\S+))?");
    private static final Pattern STEP = Pattern.compile("(\\w+(?:, \\w+)*) (.+)");

    private final Map<String, Client> clients = new LinkedHashMap<>();
    private final Map<String, String> awaited = new HashMap<>();
    private final Set<String> knownToBeFenced = new HashSet<>();
    private Driver driver = new Rig().driver;

    private Transcript() {}

    public static void play(String text) {
        Transcript transcript = new Transcript();
        for (String line : text.lines()
                .map(line -> line.replaceAll("#.*", "").strip())
                .filter(line -> !line.isEmpty())
                .toList()) {
            String[] sides = line.split(" *-> *", 2);
            transcript.act(sides[0], sides.length == 1 ? "" : sides[1], line);
            transcript.driver.restore();
        }
        assertThat(transcript.clients.keySet().stream().filter(name -> transcript.clients.get(name).fenced))
                .as("the fenced")
                .containsExactlyInAnyOrderElementsOf(transcript.knownToBeFenced);
    }

    private void act(String action, String expected, String line) {
        List<String> words = List.of(action.split(" +", -1));
        switch (words.get(0)) {
            case "muster" ->
                driver = new Rig(
                                words.contains("--world-size") ? Integer.valueOf(words.get(2)) : null,
                                0,
                                words.contains("--adopt-workers"),
                                words.contains("--keep-prefix") ? new String[] {words.get(2)} : new String[0])
                        .driver;
            case "after" -> driver.advanceTo(driver.nowMillis() + 1000 * Long.parseLong(words.get(1)));
            case "reset" -> driver.reset();
            case "runs" -> assertThat(runs()).as(line).isEqualTo(expected);
            case "findings" -> assertThat(findings()).as(line).isEqualTo(expected);
            default -> {
                Matcher step = STEP.matcher(action);
                assertThat(step.matches()).as(line).isTrue();
                for (String name : step.group(1).split(", ", -1)) {
                    assertThat(step(name, step.group(2)))
                            .as("%s, for %s", line, name)
                            .isEqualTo(expected);
                }
            }
        }
    }

    private String step(String name, String action) {
        Matcher opens = OPENS.matcher(action);
        if (opens.matches()) {
            open(name, opens);
            return "";
        }
        Client client = clients.get(name);
        String[] words = action.split(" +", -1);
        String key = words.length < 2 ? null : words[1].replaceFirst("^pg/", "/default_pg/0//");
        String outcome = "";
        switch (words[0].replaceFirst("s$", "")) {
            case "set" -> client.set(key, words.length > 2 ? words[3] : name);
            case "get" -> {
                awaited.put(name, key);
                outcome = client.await(key) ? client.get(key) : "waits";
            }
            case "barrier" ->
                outcome = client.call(new Request.Barrier(key, Long.parseLong(words[3]))) == null ? "waits" : "passes";
            case "now" ->
                outcome =
                        !client.woke() ? "waits" : awaited.containsKey(name) ? client.get(awaited.get(name)) : "passes";
            case "add" ->
                outcome = client.call(new Request.Add(key, 1)) instanceof Reply.Count count
                        ? Long.toString(count.value())
                        : "";
            case "check" -> outcome = client.has(key) ? "yes" : "no";
            case "list" -> client.call(new Request.ListKeys());
            case "leave" -> client.close();
            default -> throw new IllegalArgumentException(action);
        }
        return client.fenced && knownToBeFenced.add(name) ? "fenced" : outcome;
    }

    private void open(String name, Matcher how) {
        int number = clients.size();
        Client client = new Client(driver, how.group(5) == null ? "10.0.0.2" : how.group(5), number);
        clients.put(name, client);
        String variant = how.group(2);
        if (!" before 2.2".equals(variant)) {
            client.greeted(
                    variant == null
                            ? Integer.valueOf(1000 + number)
                            : how.group(3) == null ? null : clients.get(how.group(3)).pid);
        }
        if (how.group(1).equals("join")) {
            client.counted();
        }
    }

    /** For example {@code 1 (member-left): a b; 2: c}. */
    private String runs() {
        return orNone(driver.view().runs().stream()
                .map(run -> run.number()
                        + (run.ending() == null
                                ? ""
                                : " (" + run.ending().reason().label() + ")") + ": "
                        + names(run.members().stream().map(StoreView.Connection::worker))));
    }

    private String findings() {
        return orNone(driver.findings().stream()
                .map(finding -> finding.kind().label() + ": " + names(finding.workers().stream())));
    }

    private String names(Stream<Worker> workers) {
        List<String> names = List.copyOf(clients.keySet());
        return workers.map(worker -> names.get(worker.port())).collect(Collectors.joining(" "));
    }

    private static String orNone(Stream<String> parts) {
        String all = parts.collect(Collectors.joining("; "));
        return all.isEmpty() ? "none" : all;
    }
}
