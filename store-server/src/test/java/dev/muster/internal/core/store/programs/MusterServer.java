package dev.muster.internal.core.store.programs;

import dev.muster.internal.core.limits.Refusal;
import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.programs.Op.Socket;
import dev.muster.internal.core.store.programs.Program.Release;
import dev.muster.internal.core.time.Timers;
import dev.muster.internal.explain.diagnosis.Finding;
import dev.muster.internal.testing.Driver;
import dev.muster.protocol.Reply;
import dev.muster.protocol.Request;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Muster's core as a program's server. It fails the program if a healthy worker is cut off or blamed. */
final class MusterServer implements Server {
    private static final Set<Finding.Kind> BLAMING =
            Set.of(Finding.Kind.STALE_WORKER, Finding.Kind.DUPLICATE_RANK, Finding.Kind.PORT_SHARED);

    private final Scripts scripts;
    private final Driver driver;
    private final boolean judgesFindings;
    private final Link[] links;

    private static final class Link implements Driver.Listener {
        final Socket socket;
        long id;
        Reply reply;
        boolean cutOff;
        boolean closed;

        Link(Socket socket) {
            this.socket = socket;
        }

        @Override
        public void replied(Reply answer) {
            reply = answer;
        }

        @Override
        public void closed(Refusal reason) {
            cutOff = true;
        }
    }

    MusterServer(Scripts scripts, Driver driver, boolean judgesFindings) {
        this.scripts = scripts;
        this.driver = driver;
        this.judgesFindings = judgesFindings;
        this.links = new Link[scripts.socketCount() + 1];
    }

    @Override
    public boolean open(Socket socket) {
        Link link = new Link(socket);
        links[socket.number()] = link;
        link.id = driver.connect(socket.address(), socket.number(), link);
        if (!scripts.program.release().isBefore(Release.V2_4)) {
            send(socket, new Request.Validate());
        }
        if (scripts.program.sendsPids()) {
            send(socket, new Request.Ping(socket.pid()));
            receive(socket);
        }
        return true;
    }

    @Override
    public void send(Socket socket, Request request) {
        driver.advanceTo(driver.nowMillis() + 1);
        driver.send(alive(socket).id, request);
    }

    @Override
    public Reply receive(Socket socket) {
        Link link = alive(socket);
        Reply reply = link.reply;
        link.reply = null;
        return reply;
    }

    @Override
    public void close(Socket socket) {
        alive(socket).closed = true;
        driver.disconnect(links[socket.number()].id);
    }

    @Override
    public void reset(boolean groupIsAlive) {
        driver.reset();
    }

    @Override
    public void sleep(Runnable poll) {
        judgeFindings();
        driver.advanceTo(driver.nowMillis() + Driver.STALL_MILLIS + 10_000);
        for (int polls = 0; polls < 5; polls++) {
            poll.run();
            driver.advanceTo(driver.nowMillis() + 600);
        }
        judgeFindings();
    }

    /** Once everyone has gone, no run or timer may be left, and after a reset no byte. */
    void assertNothingIsLeft() {
        Stream.of(links).filter(link -> link != null && !link.closed).forEach(link -> driver.disconnect(link.id));
        boolean settled = driver.view().runs().isEmpty() && driver.store().nextDeadlineMillis() == Timers.NEVER;
        driver.reset();
        if (!settled || driver.view().bytes() != 0) {
            throw new Failure("something was left: " + driver.view());
        }
    }

    private void judgeFindings() {
        for (Finding finding : judgesFindings ? driver.findings() : List.<Finding>of()) {
            for (Worker worker : finding.workers()) {
                Link link = links[worker.port()];
                boolean healthy = !link.closed && !scripts.zombies.contains(link.socket);
                boolean neverARank = link.socket.rank() < 0;
                if ((healthy && BLAMING.contains(finding.kind()))
                        || (finding.kind() == Finding.Kind.LOST_WORKER && (healthy || neverARank))) {
                    throw new Failure(
                            "a healthy worker was blamed: " + finding.kind().label() + ": " + finding.message());
                }
            }
        }
    }

    private Link alive(Socket socket) {
        Link link = links[socket.number()];
        if (link.cutOff && !scripts.zombies.contains(socket)) {
            throw new Failure("a healthy worker was cut off: " + socket);
        }
        return link;
    }
}
