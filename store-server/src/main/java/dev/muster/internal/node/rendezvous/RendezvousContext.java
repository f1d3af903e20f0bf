package dev.muster.internal.node.rendezvous;

import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.net.link.PortAnswer;
import dev.muster.internal.net.link.PortAnswer.Referral;
import dev.muster.internal.net.transport.LinuxHost;
import dev.muster.internal.node.common.Console;
import dev.muster.internal.node.link.Home;
import dev.muster.internal.node.link.Homes;
import dev.muster.internal.node.link.Links;
import dev.muster.internal.node.process.Supervisor;
import io.netty.channel.EventLoop;
import java.net.InetSocketAddress;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** What every {@link HostSearch} and {@link HostBinding} of one command shares. */
public record RendezvousContext(
        EventLoop loop,
        Node node,
        Homes homes,
        Places places,
        Links links,
        HeldPorts ports,
        Prober prober,
        SpawnCalls calls,
        Supervisor supervisor,
        Console console) {

    /** Asks who is there. An answer that this job must not follow counts as none. */
    CompletableFuture<Prober.Found> probe(Prober.Target target, StoreRequest request, long patienceMillis) {
        return prober.probe(target.addresses(), request, patienceMillis)
                .thenApply(found -> mayFollow(found.answer(), target, request) ? found : Prober.Found.NOBODY);
    }

    /** Whether PyTorch would hand this process the server that it, or a process that it was forked from, has there. */
    boolean inheritsServer(StoreAttempt attempt) {
        if (!attempt.request().hasHosted()) {
            return false;
        }
        HeldPort held = ports.at(attempt.endpoint().port());
        Optional<Long> host = held != null
                ? Optional.of(held.host().pid())
                : LinuxHost.listenerOn(attempt.endpoint().port()).map(LinuxHost.Listener::pid);
        return host.filter(attempt.process().ancestry()::contains).isPresent();
    }

    /** Sends the process to a server's own store port, where its peers without {@code muster run} are too. */
    void sendToSidecar(StoreAttempt attempt, PortAnswer.Server sidecar, InetSocketAddress probed) {
        Home server = homes.server();
        attempt.process()
                .watchIn(places.onSidecar(server != null ? server : homes.of(sidecar, probed), sidecar.store()));
        attempt.end(new StoreAnswer.Direct(true, ""));
    }

    /**
     * Whether the job may use the store that answered. Whoever can write to a job's store can run code in its ranks,
     * so a job with credentials uses a plain store only if one of the command's own processes holds the port.
     */
    private boolean mayFollow(PortAnswer answer, Prober.Target target, StoreRequest request) {
        if (answer instanceof Referral referral) {
            return !places.isAnotherJobs(referral);
        } else if (!homes.isGuarded()
                || request.role() == Role.PLAIN
                || !(answer instanceof PortAnswer.PyTorch || answer instanceof PortAnswer.Server)) {
            return true;
        }
        return target.isThisNode()
                && LinuxHost.listenerOn(request.endpoint().port())
                        .filter(holder -> !supervisor.ancestry(holder.pid()).isEmpty())
                        .isPresent();
    }
}
