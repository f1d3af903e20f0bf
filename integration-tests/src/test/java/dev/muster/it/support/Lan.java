package dev.muster.it.support;

import java.util.List;
import java.util.stream.Collectors;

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
            drop(one, other);
            drop(other, one);
        }
    }

    /** The same in one direction. */
    public void drop(Host from, Host to) {
        ip(from, "neighbour", "replace", to.address(), "dev", from.device(), "lladdr", NOBODYS_MAC);
    }

    /** Undoes {@link #cut} and {@link #drop}. */
    public void mend(Host one, List<Host> others) {
        for (Host other : others) {
            ip(one, "neighbour", "flush", "to", other.address(), "nud", "permanent");
            ip(other, "neighbour", "flush", "to", one.address(), "nud", "permanent");
        }
    }

    /** Answers every TCP packet between this host and each of the others with a reset, as a firewall may, until {@link #admit}. */
    public void reject(Host one, List<Host> others) {
        String set = others.stream().map(Host::address).collect(Collectors.joining(", ", "{ ", " }"));
        String rule = " %s meta l4proto tcp tcp flags & rst == 0 reject with tcp reset; }; ".formatted(set);
        nft(
                one,
                "table ip firewall { chain in { type filter hook input priority 0; ip saddr" + rule
                        + "chain out { type filter hook output priority 0; ip daddr" + rule + "}");
    }

    public void admit(Host one) {
        nft(one, "flush ruleset");
    }

    private void nft(Host host, String script) {
        lab.command(Requires.program("nft"), script).on(host).output();
    }

    private String ip(Host host, Object... args) {
        return lab.command(Requires.program("ip")).args(args).on(host).output();
    }
}
