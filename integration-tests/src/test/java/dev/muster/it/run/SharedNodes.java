package dev.muster.it.run;

import static org.junit.jupiter.api.Assertions.assertAll;

import dev.muster.it.support.Host;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Torch;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.function.Executable;

/**
 * One {@code muster run} with no flags for each release, which the tests of a class use in turn, as starting it takes
 * longer than most of them. Its report is written at its end, so each test leaves a check for its own part of it.
 */
final class SharedNodes implements BeforeEachCallback, AfterAllCallback {
    private final Lab lab = new Lab();
    private final Map<Torch, Node> nodes = new HashMap<>();
    private final Map<Node, Report> reports = new HashMap<>();
    private final List<Executable> checks = new ArrayList<>();
    private String test;
    private Node current;
    private long firstRun;

    Node of(Torch torch) {
        current = nodes.computeIfAbsent(torch, unused -> new Node(lab, torch, Host.LOCAL));
        firstRun = stores().lastRun() + 1;
        return current;
    }

    Stores stores() {
        return Stores.of(current.agent());
    }

    /** Checks the runs that were opened since {@link #of} or the last call of this. */
    void expect(Consumer<Report> check) {
        String name = test;
        Node node = current;
        long first = firstRun;
        long last = stores().lastRun();
        firstRun = last + 1;
        checks.add(() -> {
            try {
                check.accept(reports.get(node).between(first, last));
            } catch (AssertionError failure) {
                throw new AssertionError(name + ": " + failure.getMessage(), failure);
            }
        });
    }

    void expectHealthy(int... worldSizes) {
        expect(report -> report.assertHealthy(worldSizes));
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        test = context.getRequiredTestMethod().getName() + " " + context.getDisplayName();
    }

    @Override
    public void afterAll(ExtensionContext context) {
        try (lab) {
            nodes.values().forEach(node -> reports.put(node, node.end()));
            assertAll("The reports in " + lab.directory(), checks);
        }
    }
}
