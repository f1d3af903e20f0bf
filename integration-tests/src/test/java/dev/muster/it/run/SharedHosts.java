package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * A {@link Cluster} for all the tests of a class, with agents that they share, as starting one takes longer than most
 * tests. A test that takes a {@link Way} runs the same program with and without Muster.
 */
final class SharedHosts implements AfterAllCallback {
    enum Way {
        BARE,
        WRAPPED
    }

    private record Key(Torch torch, int host, String name) {}

    /** Leaves room for a program that scans upwards. */
    private static final int PORT_STEP = 10;

    private final Lab lab = new Lab();
    private final Map<Key, Machine> shared = new HashMap<>();
    private final Map<Integer, Long> namesakes = new HashMap<>();
    private final AtomicInteger lastPort = new AtomicInteger(20_000);
    private Cluster cluster;

    /** One that no test of the class has used. */
    int port() {
        return lastPort.addAndGet(PORT_STEP);
    }

    synchronized Host host(int number) {
        if (cluster == null) {
            cluster = new Cluster(lab);
        }
        return cluster.host(number);
    }

    Machine on(int host, Torch torch, Way way) {
        return way == Way.BARE ? bare(host, torch) : wrapped(host, torch);
    }

    Machine bare(int host, Torch torch) {
        return new Machine(torch, host(host), namesake(host), null);
    }

    /** Under a shared {@code muster run} with no flags. */
    Machine wrapped(int host, Torch torch) {
        return wrapped(host, torch, "plain");
    }

    /** Each name is another shared command, which has the flags of its first use. */
    synchronized Machine wrapped(int host, Torch torch, String name, Object... flags) {
        return shared.computeIfAbsent(new Key(torch, host, name), unused -> start(lab, host, torch, List.of(), flags));
    }

    /** Under a {@code muster run} of the test's own, in whose environment are these {@code NAME=VALUE}. */
    Machine start(Lab ofTest, int number, Torch torch, List<String> variables, Object... flags) {
        Host host = host(number);
        List<String> prefix = Stream.of(host.prefix(), List.of("env"), variables)
                .flatMap(List::stream)
                .toList();
        Host withVariables = new Host(host.address(), host.device(), host.namespacePid(), prefix);
        return new Machine(torch, host, namesake(number), new Node(ofTest, torch, withVariables, flags));
    }

    /** How many connections this host has refused so far, for lack of a listener. */
    long refusals(int host) {
        List<List<String>> table = Shells.proc(host(host).namespacePid(), "net/snmp")
                .lines()
                .filter(line -> line.startsWith("Tcp:"))
                .map(line -> List.of(line.split(" ", -1)))
                .toList();
        return Long.parseLong(table.get(1).get(table.get(0).indexOf("OutRsts")));
    }

    /** Starts a client, and returns once it has found nobody on host 0, or has ended. No store shows such a wait. */
    Child startEarly(Command client) {
        long before = refusals(0);
        Child child = client.start();
        eventually(child + " dials").until(() -> refusals(0) > before || !child.isAlive());
        return child;
    }

    /** Starts the commands of host 0 and host 1, and returns them in that order. */
    List<Child> startBoth(Command first, Command second, boolean secondIsEarly) {
        if (secondIsEarly) {
            Child early = startEarly(second);
            return List.of(first.start(), early);
        }
        return List.of(first.start(), second.start());
    }

    /** Ends the shared commands, which must have served or watched something, and found nothing. */
    synchronized void assertNoFindings() {
        for (Machine machine : shared.values()) {
            Report report = machine.node().end();
            assertThat(report.findings()).as("%s", report).isEmpty();
            assertThat(report.runs()).isNotEmpty().allMatch(run -> run.firstFailure() == null);
        }
    }

    @Override
    public void afterAll(ExtensionContext context) {
        lab.close();
    }

    private synchronized long namesake(int host) {
        return namesakes.computeIfAbsent(host, unused -> {
            Child holder = lab.command("sh", "-c", "echo named; exec cat")
                    .on(host(host))
                    .start();
            holder.awaitLine("named");
            return holder.pid();
        });
    }
}
