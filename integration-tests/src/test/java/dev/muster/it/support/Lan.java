package dev.muster.it.support;

import java.util.List;

/** Any number of hosts on one switch, all in namespaces of the test's own. Pairs of them can be cut apart. */
public final class Lan {
    private static final String BRIDGE = "switch";
    private static final String NOBODYS_MAC = "02:00:00:00:00:01";

    private final Lab lab;
    private final Host hub;
    private int hosts;

    /** Skips the test where the system allows no namespaces. */
    public Lan(Lab lab) {
        this.lab = lab;
        hub = Network.firstHost(lab, "switch");
        ip(hub, "link", "add", "name", BRIDGE, "up", "type", "bridge");
    }

    public Host newHost() {
        Host host = Network.hostBeside(lab, hub, "10.78.0." + ++hosts);
        String socket = "port" + hosts;
        ip(hub, "link", "add", socket, "type", "veth", "peer", "name", host.device(), "netns", host.namespacePid());
        ip(hub, "link", "set", socket, "master", BRIDGE, "up");
        ip(host, "address", "add", host.address() + "/24", "dev", host.device());
        ip(host, "link", "set", "lo", "up");
        ip(host, "link", "set", host.device(), "up");
        Wait.eventually("the link is up")
                .until(() -> ip(hub, "-details", "link", "show", socket).contains("state forwarding"));
        return host;
    }

    /** Packets between this host and each of the others vanish. Unlike a route or a filter, this gives no sender an error. */
    public void cut(Host one, List<Host> others) {
        for (Host other : others) {
            ip(one, "neighbour", "replace", other.address(), "dev", one.device(), "lladdr", NOBODYS_MAC);
            ip(other, "neighbour", "replace", one.address(), "dev", other.device(), "lladdr", NOBODYS_MAC);
        }
    }

    /** Undoes {@link #cut}. */
    public void mend(Host one, List<Host> others) {
        for (Host other : others) {
            ip(one, "neighbour", "delete", other.address(), "dev", one.device());
            ip(other, "neighbour", "delete", one.address(), "dev", other.device());
        }
    }

    private String ip(Host host, Object... args) {
        return lab.command(Requires.program("ip")).args(args).on(host).output();
    }
}
