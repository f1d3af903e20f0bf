package dev.muster.it.support;

import dev.muster.protocol.StoreClient;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A running {@code muster.jar}. Get one from {@link Lab#muster}. */
public final class MusterProcess implements Store, AutoCloseable {
    /** These halve the processor time of a short life. */
    public static final List<String> QUICK_JVM = List.of(
            "-XX:TieredStopAtLevel=1", "-XX:CompileThresholdScaling=4", "-XX:+UseSerialGC", "-Dmuster.warmUpRounds=0");

    private static final Pattern TROUBLE = Pattern.compile("LEAK:|(\\t|\\\\t)at [\\w.$/]+\\(|\"stepArray\"");
    private static final HttpClient HTTP = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();

    private final Builder setup;
    private final Child process;
    private final int port;
    private final int adminPort;

    public record Response(int status, String body) {
        public JsonNode json() {
            return JsonMapper.shared().readTree(body);
        }
    }

    public static final class Builder {
        private final Lab lab;
        private final List<String> flags = new ArrayList<>();
        private final List<String> jvm = new ArrayList<>();
        private final List<String> prefix = new ArrayList<>();
        private final Map<String, String> env = new HashMap<>();
        private Host host = Host.LOCAL;
        private Path launcher;
        private boolean detectsLeaks = true;
        private boolean namesItsNetwork = true;

        Builder(Lab lab, Object... flags) {
            this.lab = lab;
            Stream.of(flags).map(Object::toString).forEach(this.flags::add);
        }

        public Builder jvm(String... options) {
            jvm.addAll(List.of(options));
            return this;
        }

        public Builder env(String variable, Object value) {
            env.put(variable, value.toString());
            return this;
        }

        /** A command that runs the server in its own place, such as {@code prlimit --nofile=200}. */
        public Builder prefix(String... command) {
            prefix.addAll(List.of(command));
            return this;
        }

        /** Runs in a network namespace, on all its addresses, and lets in the other hosts there. The admin calls still work; {@code client()} does not. */
        public Builder on(Host where) {
            host = where;
            return this;
        }

        /** Gives no {@code --allow}, even in a namespace. */
        public Builder withDefaultAccess() {
            namesItsNetwork = false;
            return this;
        }

        /** Starts through this script, usually {@link Project#LAUNCHER}. */
        public Builder launcher(Path script) {
            launcher = script;
            return this;
        }

        /** For tests of memory or of many clients: drops paranoid leak detection and the quick-start JVM flags. */
        public Builder fullSpeed() {
            detectsLeaks = false;
            return this;
        }

        /** Returns once the server is ready. */
        public MusterProcess start() {
            List<String> options = new ArrayList<>();
            if (detectsLeaks) {
                options.add("-Dio.netty.leakDetection.level=paranoid");
                options.addAll(launcher == null ? QUICK_JVM : List.of());
            }
            options.addAll(jvm);
            List<String> argv = new ArrayList<>(prefix);
            Command command = launcher == null
                    ? lab.command(
                            append(argv, Project.JAVA),
                            options,
                            detectsLeaks ? lab.jarOptions() : List.of("-jar", Project.JAR))
                    : lab.command(append(argv, launcher))
                            .env("JAVA_HOME", System.getProperty("java.home"))
                            .env("JDK_JAVA_OPTIONS", String.join(" ", options));
            command = command.args(flags, unlessSet("port", "0"), unlessSet("admin-port", "0"));
            if (host.equals(Host.LOCAL)) {
                command = command.args(unlessSet("bind", host.address()));
            } else if (namesItsNetwork) {
                command = command.args(unlessSet("allow", "127.0.0.0/8,::1,10.0.0.0/8"));
            }
            return lab.adopt(new MusterProcess(
                    this, command.env(env).on(host).named("muster").start()));
        }

        private static List<String> append(List<String> argv, Path program) {
            argv.add(program.toString());
            return argv;
        }

        private List<String> unlessSet(String name, String value) {
            String flag = "--" + name;
            boolean set = flags.stream().anyMatch(given -> given.equals(flag) || given.startsWith(flag + "="))
                    || env.keySet().stream().anyMatch(("MUSTER_" + name.replace('-', '_'))::equalsIgnoreCase);
            return set ? List.of() : List.of(flag, value);
        }
    }

    private MusterProcess(Builder setup, Child process) {
        this.setup = setup;
        this.process = process;
        process.awaitLine("# Status page and metrics: ");
        port = process.output().contains("with no store port")
                ? 0
                : Integer.parseInt(process.find("^export MASTER_PORT=(\\d+)"));
        adminPort = Integer.parseInt(process.find("^# Status page and metrics: https?://.*:(\\d+)/"));
    }

    @Override
    public String address() {
        return setup.host.address();
    }

    @Override
    public int port() {
        return port;
    }

    @Override
    public Child process() {
        return process;
    }

    public int adminPort() {
        return adminPort;
    }

    public long pid() {
        return process.pid();
    }

    /** Stdout and stderr together. */
    public String log() {
        return process.output();
    }

    public InetSocketAddress socketAddress() {
        return new InetSocketAddress(address(), port);
    }

    /** A Java client that has greeted as a current PyTorch does. */
    public StoreClient client() {
        return Io.unchecked(() -> StoreClient.connect(socketAddress(), Wait.PATIENCE));
    }

    public URI adminUri(String path) {
        return URI.create("http://127.0.0.1:" + adminPort + path);
    }

    /** The body of a GET that must answer 200. */
    public String get(String path) {
        Response response = request("GET", path, "");
        if (response.status() != 200) {
            throw new AssertionError("GET " + path + " answered " + response);
        }
        return response.body();
    }

    public JsonNode getJson(String path) {
        return JsonMapper.shared().readTree(get(path));
    }

    public Response post(String path) {
        return request("POST", path, "");
    }

    /** Any request to the admin port, from the server's own host. A body is JSON; headers are name, value, name... */
    public Response request(String method, String path, String body, String... headers) {
        List<String> all = new ArrayList<>(body.isEmpty() ? List.of() : List.of("Content-Type", "application/json"));
        all.addAll(List.of(headers));
        if (!setup.host.equals(Host.LOCAL)) {
            String[] answer = setup.lab
                    .command("python3", "-IS", Project.PYTHON.resolve("support/http_call.py"))
                    .args("127.0.0.1", adminPort, method, path, body, all)
                    .on(setup.host)
                    .output()
                    .split("\n", 2);
            return new Response(Integer.parseInt(answer[0]), answer[1]);
        }
        HttpRequest.Builder request = HttpRequest.newBuilder(adminUri(path))
                .timeout(Wait.PATIENCE)
                .method(method, HttpRequest.BodyPublishers.ofString(body));
        for (int i = 0; i < all.size(); i += 2) {
            request.setHeader(all.get(i), all.get(i + 1));
        }
        HttpResponse<String> response =
                Io.unchecked(() -> HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString()));
        return new Response(response.statusCode(), response.body());
    }

    /** The sum of the scraped series that start with this text, such as {@code muster_x_total{kind="y"}}. */
    public double metric(String series) {
        List<String> lines = get("/metrics")
                .lines()
                .filter(line -> line.startsWith(series)
                        && (series.contains("{") || "{ ".indexOf(line.charAt(series.length())) >= 0))
                .toList();
        if (lines.isEmpty()) {
            throw new AssertionError("/metrics has no " + series);
        }
        return lines.stream()
                .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' ') + 1)))
                .sum();
    }

    /** Runs {@code muster SUBCOMMAND --server <this one> ARGS...} on the server's host. */
    public Command.Result cli(String subcommand, Object... args) {
        return setup.lab
                .musterCommand(subcommand, "--server", "127.0.0.1:" + adminPort)
                .args(args)
                .on(setup.host)
                .run();
    }

    /** Runs a {@code jcmd} command in the server, and returns its output. */
    public String jcmd(Object... command) {
        List<String> quick = QUICK_JVM.stream().map(option -> "-J" + option).toList();
        return setup.lab
                .command(Project.JAVA.resolveSibling("jcmd"), quick, pid())
                .args(command)
                .output();
    }

    /** Netty reports a leaked buffer only once it is collected and another is allocated. This brings both about. */
    public void assertNoLeak() {
        jcmd("GC.run");
        get("/livez");
        process.signal("TERM");
        process.awaitExit();
        close();
    }

    /** Leases a store, and returns its address. */
    public InetSocketAddress lease(String name) {
        Response response = request("PUT", "/api/v1/stores/" + name, "");
        if (response.status() / 100 != 2) {
            throw new AssertionError("leasing " + name + " answered " + response);
        }
        return new InetSocketAddress(address(), response.json().get("port").asInt());
    }

    /** Kills the server. Fails if it logged a leak or a stack trace. */
    @Override
    public void close() {
        process.close();
        if (TROUBLE.matcher(log()).find()) {
            throw new AssertionError("the server logged a leak or a stack trace:\n" + log());
        }
    }
}
