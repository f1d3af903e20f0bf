package dev.muster.internal.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Declaration;
import dev.muster.internal.core.declared.Declaration.Expectation;
import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.core.declared.Exit;
import dev.muster.internal.core.declared.RunResult;
import dev.muster.internal.core.declared.Statement;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.diagnosis.Diagnosis;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * As {@link Transcript}, for a job under {@code muster run}. Each name is a process, on the node n1 unless it says
 * otherwise. The store is written to bytes and read back after every line, and must hold nothing once its agents have gone.
 */
public final class JobTranscript {
    private static final Pattern STEP = Pattern.compile("(\\w+(?:, \\w+)*) (.+)");
    private static final Pattern DECLARES =
            Pattern.compile("(?:inits (?<rank>\\d+)/(?<size>\\d+)|(?<other>launches|visits|dials))"
                    + "(?<hosted> hosted)?(?<holding> holding)?(?<following> following)?(?<serving> as a server)?(?: on (?<node>\\S+))?(?: at (?<address>\\S+))?"
                    + "(?: told (?<toldRank>\\d+)/(?<toldSize>\\d+))?(?: beside (?<first>\\d+)-(?<last>\\d+))?");
    private static final Map<String, Role> ROLES =
            Map.of("launches", Role.LAUNCHER, "visits", Role.GUEST, "dials", Role.PLAIN);
    /** As much of torchrun's pickled state as says that its rendezvous is closed. */
    private static final Blob CLOSED_RENDEZVOUS =
            Blob.of(Base64.getEncoder().encode("closed\u0094\u0088..".getBytes(StandardCharsets.ISO_8859_1)));

    private static final int FIRST_PID = 100;

    private static final class Script {
        final List<JobRig.Handle> stores = new ArrayList<>();
        JobRig.Handle newest;
        String awaited;
        int rank = -1;
    }

    private final Map<String, Script> scripts = new LinkedHashMap<>();
    private final boolean healthy;
    private JobRig rig = new JobRig(0, 100, Driver.LIMIT_BYTES);

    private JobTranscript(boolean healthy) {
        this.healthy = healthy;
    }

    public static void play(String text) {
        new JobTranscript(false).run(text);
    }

    /** Also checks after every line that there is no finding. */
    public static void playHealthy(String text) {
        new JobTranscript(true).run(text);
    }

    private void run(String text) {
        for (String line : text.lines()
                .map(line -> line.replaceAll("#.*", "").strip())
                .filter(line -> !line.isEmpty())
                .toList()) {
            String[] sides = line.split(" *-> *", 2);
            act(sides[0], sides.length == 1 ? null : sides[1], line);
            rig.restore();
            if (healthy) {
                assertThat(findings()).as("findings after: %s", line).isEmpty();
            }
        }
        rig.loseAll();
        assertThat(rig.store().usedBytes()).as("bytes at the end").isZero();
        assertThat(rig.store().nextDeadlineMillis()).as("timers at the end").isEqualTo(Timers.NEVER);
    }

    private void act(String action, String expected, String line) {
        String[] words = action.split(" +", -1);
        switch (words[0]) {
            case "muster" ->
                rig = new JobRig(
                        words[1].equals("--rejoin-grace") ? 1000 * Long.parseLong(words[2]) : 0,
                        words[1].equals("--max-runs") ? Integer.parseInt(words[2]) : 100,
                        words[1].equals("--max-store-bytes") ? Long.parseLong(words[2]) : Driver.LIMIT_BYTES);
            case "after" -> rig.pass(1000 * Long.parseLong(words[1]));
            case "reset" -> rig.reset();
            case "lose" -> rig.lose(words[1]);
            case "runs" -> assertThat(runs()).as(line).isEqualTo(expected);
            case "results" ->
                assertThat(join(rig.heardBy(words.length > 2 ? words[2] : "n1").stream()
                                .map(this::describe)))
                        .as(line)
                        .isEqualTo(expected);
            case "findings" ->
                assertThat(join(findings().stream().map(one -> one.kind().label() + " " + one.ranks())))
                        .as(line)
                        .isEqualTo(expected);
            case "message" ->
                assertThat(findings().stream().map(Finding::message))
                        .as(line)
                        .anySatisfy(message -> assertThat(message).contains(expected));
            default -> steps(action, expected, line);
        }
    }

    private void steps(String action, String expected, String line) {
        Matcher step = STEP.matcher(action);
        assertThat(step.matches()).as(line).isTrue();
        List<String> names = List.of(step.group(1).split(", ", -1));
        if (step.group(2).equals("meet")) {
            meet(names.stream().map(scripts::get).toList());
            return;
        }
        for (String name : names) {
            Matcher declares = DECLARES.matcher(step.group(2));
            String outcome = declares.matches() ? declare(name, declares) : step(name, step.group(2));
            if (expected != null) {
                assertThat(outcome).as("%s, for %s", line, name).isEqualTo(expected);
            }
        }
    }

    private String declare(String name, Matcher how) {
        Script script = scripts.computeIfAbsent(name, unused -> new Script());
        int pid = FIRST_PID + List.copyOf(scripts.keySet()).indexOf(name);
        Role role = how.group("other") == null ? Role.RANK : ROLES.get(how.group("other"));
        int rank = number(how, "rank");
        boolean hosts = role == Role.RANK ? rank == 0 : how.group("serving") != null;
        String address = how.group("address") == null ? "n1:29500" : how.group("address");
        Expectation told = new Expectation(
                how.group("toldRank") == null ? "" : "Slurm",
                number(how, "toldRank"),
                number(how, "toldSize"),
                number(how, "first"),
                how.group("first") == null ? 0 : number(how, "last") - number(how, "first") + 1);
        String node = how.group("node") != null ? how.group("node") : script.newest == null ? "n1" : script.newest.node;
        script.newest = rig.declare(
                node,
                new Declaration(
                        role,
                        new Declaration.Address(address, address.startsWith("localhost") ? node : ""),
                        hostingOf(how, hosts),
                        rank,
                        number(how, "size"),
                        pid,
                        pid,
                        script.rank >= 0,
                        "privateuseone",
                        told));
        script.stores.add(script.newest);
        script.rank = role == Role.RANK ? rank : script.rank;
        return (script.newest.run == 0 ? "" : "run " + script.newest.run + ", ") + script.newest.state;
    }

    private static Hosting hostingOf(Matcher how, boolean hosts) {
        if (how.group("holding") != null) {
            return Hosting.HOLDS;
        } else if (how.group("following") != null) {
            return Hosting.FOLLOWS;
        }
        return how.group("hosted") != null ? Hosting.HOSTED_ELSEWHERE : hosts ? Hosting.HOSTS : Hosting.NEEDS_HOST;
    }

    private String step(String name, String action) {
        Script script = scripts.get(name);
        JobRig.Handle store = script.newest;
        String[] words = action.split(" +", -1);
        String key = words.length < 2 ? null : words[1].replaceFirst("^pg/", "/default_pg/0//");
        String error = action.contains(": ") ? action.substring(action.indexOf(": ") + 2) : "";
        switch (words[0].replaceFirst("((?<=sh)es|s)?:?$", "")) {
            case "set" -> store.call(new Request.Set(key, Blob.of(words.length > 2 ? words[3] : name)));
            case "get" -> {
                script.awaited = key;
                return store.call(new Request.Wait(List.of(key))) == null ? "waits" : get(store, key);
            }
            case "await" -> {
                List<String> keys = Stream.of(words)
                        .skip(1)
                        .map(one -> one.replaceFirst("^pg/", "/default_pg/0//"))
                        .toList();
                return store.call(new Request.Wait(keys)) == null ? "waits" : "passes";
            }
            case "now" -> {
                return store.replies.poll() == null ? "waits" : get(store, script.awaited);
            }
            case "add" -> {
                return Long.toString(((Reply.Count) store.call(new Request.Add(key, 1))).value());
            }
            case "check" -> {
                return store.call(new Request.Check(List.of(key))) == Reply.Status.READY ? "yes" : "no";
            }
            case "churn" -> {
                for (int i = 0; i < 1000; i++) {
                    store.call(new Request.Set(key + i, Blob.EMPTY));
                    store.call(new Request.DeleteKey(key + i));
                }
            }
            case "state" -> {}
            case "greet" -> store.call(new Request.Add("init/", 1));
            case "withdraw" -> end(script, Exit.WITHDRAWN, "");
            case "shut" -> store.call(new Request.CompareSet(key, Blob.EMPTY, CLOSED_RENDEZVOUS));
            case "raise" -> store.say(new Statement.Raised(store.id(), error));
            case "restart" -> store.say(new Statement.Restart(store.id()));
            case "destroy" -> store.say(new Statement.Leave(store.id(), Exit.GOODBYE, ""));
            case "drop" -> drop(script);
            case "exit" -> end(script, Exit.GOODBYE, "");
            case "crash" -> end(script, Exit.CRASHED, error);
            case "stop" -> end(script, Exit.STOPPED, "");
            case "quit" -> end(script, Exit.INIT_FAILED, "Timed out");
            default -> throw new IllegalArgumentException(action);
        }
        return store.state;
    }

    /** As gloo does. Each address is unique, so one from another run would show. */
    private void meet(List<Script> ranks) {
        ranks.forEach(one -> one.newest.call(new Request.Set(Rig.address(one.rank), Blob.of("" + one.newest.id()))));
        for (Script reader : ranks) {
            for (Script writer : ranks) {
                assertThat(get(reader.newest, Rig.address(writer.rank))).isEqualTo("" + writer.newest.id());
            }
        }
    }

    private static void end(Script script, Exit how, String error) {
        script.newest.say(new Statement.Leave(script.newest.id(), how, error));
        drop(script);
    }

    private static void drop(Script script) {
        for (JobRig.Handle store : script.stores) {
            store.disconnect();
            store.say(new Statement.Release(store.id()));
        }
        script.stores.clear();
    }

    private static String get(JobRig.Handle store, String key) {
        return new String(
                ((Reply.Value) store.call(new Request.Get(key))).value().toByteArray(), StandardCharsets.UTF_8);
    }

    private List<Finding> findings() {
        return Diagnosis.of("job", rig.view(), Driver.STALL_MILLIS).stream()
                .sorted(Comparator.comparing(Finding::kind))
                .toList();
    }

    /** For example {@code 1 draining: a; 2 forming: b c}. */
    private String runs() {
        return join(rig.view().runs().stream()
                .map(run -> run.number() + " " + run.state().name().toLowerCase(Locale.ROOT) + ":"
                        + run.members().stream()
                                .map(member -> " " + nameOf(member.worker()))
                                .collect(Collectors.joining())));
    }

    /** For example {@code 1 failed (b: out of memory); 2 unformed so far}. */
    private String describe(RunResult result) {
        return result.number() + " " + result.outcome().label() + (result.closed() ? "" : " so far")
                + (result.firstFailure() == null
                        ? ""
                        : " (" + nameOf(result.firstFailure().worker()) + ": "
                                + result.firstFailure().error() + ")");
    }

    private String nameOf(Worker worker) {
        return List.copyOf(scripts.keySet()).get(worker.pid() - FIRST_PID);
    }

    private static int number(Matcher matcher, String group) {
        return matcher.group(group) == null ? 0 : Integer.parseInt(matcher.group(group));
    }

    private static String join(Stream<String> parts) {
        String all = parts.collect(Collectors.joining("; "));
        return all.isEmpty() ? "none" : all;
    }
}
