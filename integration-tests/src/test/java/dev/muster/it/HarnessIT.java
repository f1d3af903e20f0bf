package dev.muster.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.it.support.Child;
import dev.muster.it.support.Console;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Network;
import dev.muster.it.support.Store;
import dev.muster.it.support.Torch;
import dev.muster.it.support.TorchTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The harness itself, without Muster: the other tests rely on what is shown here. */
class HarnessIT {
    @RegisterExtension
    final Lab lab = new Lab();

    @TorchTest(differs = true)
    void aForkedProcessHasItsOwnPidAndTheReleaseAskedFor(Torch torch) {
        Console python = lab.console(torch);

        assertThat(python.run("os.getpid()"))
                .isEqualTo(Long.toString(python.process().pid()));
        assertThat(python.run("str(torch.__version__)")).startsWith("'" + torch.release() + ".");
        assertThat(python.fail("1 / 0")).startsWith("ZeroDivisionError");
        python.begin("raise SystemExit(7)");
        assertThat(python.process().awaitExit()).isEqualTo(7);
        assertThatThrownBy(python::value).hasMessageContaining("exit status 7");
    }

    @Test
    void closingEndsEvenFrozenOrphans() {
        Console python = lab.console(Torch.newest());
        long orphan = Long.parseLong(
                python.run("__import__('subprocess').Popen(['sleep', '600'], start_new_session=True).pid"));
        Child.signal("STOP", orphan);
        python.process().kill();
        assertThat(python.process().awaitExit()).isEqualTo(128 + 9);
        assertThat(ProcessHandle.of(orphan)).isPresent();

        lab.close();

        assertThat(ProcessHandle.of(orphan)).isEmpty();
    }

    @Test
    void twoHostsReachEachOtherButNotEachOthersLoopback() {
        Torch torch = Torch.newest();
        Network network = lab.network();
        Store store = lab.stockStore(torch, network.storeHost());
        Console python = new Console(lab.consoleCommand(torch).on(network.workerHost()));

        assertThat(python.run("connect(%d, '%s').add('n', 5)".formatted(store.port(), store.address())))
                .isEqualTo("5");
        assertThat(python.fail("__import__('socket').create_connection(('127.0.0.1', %d))".formatted(store.port())))
                .startsWith("ConnectionRefusedError");
    }
}
