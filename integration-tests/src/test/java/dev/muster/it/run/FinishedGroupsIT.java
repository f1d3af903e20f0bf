package dev.muster.it.run;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A group that has finished holds no connection, on the server or in an agent. */
class FinishedGroupsIT {
    private static final int GROUPS = 6;

    @RegisterExtension
    static final SharedHosts HOSTS = new SharedHosts();

    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(only = "2.14")
    void aSweepWithANewPortForEachGroupKeepsNoSockets(Torch torch) {
        MusterProcess muster = lab.muster().on(HOSTS.host(0)).start();
        Machine first = HOSTS.start(lab, 0, torch, List.of(), Agent.server(muster));
        Machine second = HOSTS.start(lab, 1, torch, List.of(), Agent.server(muster));
        Console host = first.rank(lab, "node0", 0, 0, 2);
        List<Console> oneCommand = List.of(host, first.rank(lab, "node0", 0, 1, 2));
        List<Console> twoCommands = List.of(host, second.rank(lab, "node0", 0, 1, 2));
        List<Child> holders = List.of(
                muster.process(), first.agent().process(), second.agent().process());
        formAndDestroy(oneCommand);
        formAndDestroy(twoCommands);
        List<Long> before = holders.stream().map(FinishedGroupsIT::sockets).toList();

        for (int group = 0; group < GROUPS; group++) {
            formAndDestroy(oneCommand);
            formAndDestroy(twoCommands);
        }

        eventually()
                .untilAsserted(() -> assertThat(holders)
                        .zipSatisfy(
                                before,
                                (holder, count) -> assertThat(sockets(holder))
                                        .as("the sockets of %s", holder)
                                        .isLessThan(count + GROUPS / 2)));
    }

    private static void formAndDestroy(List<Console> ranks) {
        String life = "os.environ['MASTER_PORT'] = '%d'; me.init('gloo'); me.agree('sweep'); me.destroy()"
                .formatted(HOSTS.port());
        ranks.forEach(rank -> rank.begin(life));
        ranks.forEach(Console::value);
    }

    private static long sockets(Child process) {
        return Stream.of(new File("/proc/" + process.pid() + "/fd").listFiles())
                .filter(FinishedGroupsIT::isSocket)
                .count();
    }

    private static boolean isSocket(File descriptor) {
        try {
            return Files.readSymbolicLink(descriptor.toPath()).toString().startsWith("socket:");
        } catch (IOException closed) {
            return false;
        }
    }
}
