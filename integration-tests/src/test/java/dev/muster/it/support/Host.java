package dev.muster.it.support;

import java.util.List;
import java.util.stream.Stream;

/**
 * Where a process runs: here, or in a network namespace of the test's own.
 *
 * @param device its network interface
 * @param namespacePid a process that lives in the namespace, or 0
 * @param prefix put before a command, runs it there
 */
public record Host(String address, String device, long namespacePid, List<String> prefix) {
    public static final Host LOCAL = new Host("127.0.0.1", "lo", 0, List.of());

    /** The same host, where commands run under this one too, such as {@code env}. Forked ones inherit it from their zygote. */
    public Host under(Object... wrapper) {
        return new Host(
                address,
                device,
                namespacePid,
                Stream.concat(prefix.stream(), Stream.of(wrapper).map(Object::toString))
                        .toList());
    }

    /** The same host for another user, who may read and write the test's files. Skips the test unless it runs as root. */
    public Host asUser(int id) {
        Requires.root();
        String rights = "+dac_override,+fowner,+sys_admin,+sys_ptrace";
        return under(
                Requires.program("setpriv"),
                "--reuid=" + id,
                "--securebits=+no_setuid_fixup",
                "--inh-caps=" + rights,
                "--ambient-caps=" + rights);
    }
}
