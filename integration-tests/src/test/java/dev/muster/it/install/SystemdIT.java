package dev.muster.it.install;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.run.Node;
import dev.muster.it.runs.Ranks;
import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Dist;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Network;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The unit is judged by systemd-analyze, and run by a real systemd in namespaces of the test's own. */
@Slow
class SystemdIT {
    private static final Path UNIT = Project.ROOT.resolve("packaging/systemd/muster.service");

    @RegisterExtension
    final Lab lab = new Lab();

    private Network network;
    private Path folder;
    private Child systemd;
    private long firstPid;

    @AfterEach
    void stopSystemd() {
        if (systemd != null) {
            systemd.send("stop");
            systemd.awaitSuccess();
        }
    }

    @Test
    void theUnitIsValidAndHardened() throws IOException {
        Command analyze = lab.command(Requires.program("systemd-analyze"));
        Path misspelt = Files.writeString(
                lab.directory().resolve("muster.service"),
                Files.readString(UNIT).replace("ProtectHome", "ProtectHouse"));

        Command.Result verdict = analyze.args("verify", UNIT).run();
        assertThat(verdict.output()).doesNotContain("muster");
        assertThat(verdict.status()).isZero();
        assertThat(analyze.args("verify", misspelt).run().output()).contains("ProtectHouse");
        // It fails above an exposure of 1.5 in 10.
        assertThat(analyze.args("security", "--offline=true", "--threshold=15", UNIT)
                        .output())
                .contains("Overall exposure");
    }

    @Test
    void theServiceServesAJobAndKeepsItAndItsHistoryThroughACrashAndARestart() throws IOException {
        String settings = Files.readString(UNIT.resolveSibling("muster.env"));
        boot(
                settings.replaceAll("(?m)^#(MUSTER_(LEASE|ADMIN|JAVA|ALLOW))", "$1")
                        .replace("10.20.", "10.77."),
                "a-token-for-this-test\n");
        muster("wait").output();
        assertThat(log()).contains("with epoll").doesNotContain("WARN");

        muster("run", "--job", "first", "--", Torch.newest().python(), Project.ROOT.resolve("examples/ddp.py"))
                .output();
        assertThat(muster("reset").run().status()).isEqualTo(1);
        muster("reset", "--admin-token-file", folder.resolve("etc/muster/token"))
                .output();
        eventually("the history is saved")
                .until(() -> Files.readString(folder.resolve("var/lib/private/muster/history.jsonl"))
                        .contains("first"));
        Node node = new Node(
                lab,
                Torch.newest(),
                network.workerHost(),
                "--server=" + network.storeHost().address());
        Ranks job = node.ranksOnServer(lab, 29_500, 2).form("gloo", "before");
        systemctl("kill", "--signal=KILL").output();
        eventually("it is restarted").until(() -> property("NRestarts").equals("1"));

        muster("wait").output();
        assertThat(muster("history").output()).contains("first", "completed");
        systemctl("restart").output();
        assertThat(job.run("me.store.add('n', 1)")).containsExactlyInAnyOrder("1", "2");
        job.finish();
        node.end().assertHealthy(2);
        assertThat(property("UID")).isNotEqualTo("0");
        systemctl("stop").output();
        assertThat(property("Result")).isEqualTo("success");
    }

    @Test
    void aWrongSettingIsNamedAndNotRetried() throws IOException {
        boot("MUSTER_DRAIN=\"soon\"\r\n", null);

        eventually("it has failed").until(() -> property("ActiveState").equals("failed"));

        assertThat(log()).contains("'soon' is not a duration", "MUSTER_DRAIN");
        assertThat(property("NRestarts")).isEqualTo("0");
    }

    private void boot(String settings, String token) throws IOException {
        Requires.root();
        Requires.program("systemctl");
        network = lab.network();
        folder = lab.scratch();
        Path etc = Files.createDirectories(folder.resolve("etc/muster"));
        Files.writeString(etc.resolve("muster.env"), settings);
        if (token != null) {
            Files.setPosixFilePermissions(
                    Files.writeString(etc.resolve("token"), token), PosixFilePermissions.fromString("rw-------"));
        }
        Path script = Project.ROOT.resolve("integration-tests/src/test/shell/private-systemd.sh");
        systemd = lab.command("bash", script, Dist.prefix(), folder)
                .on(network.storeHost())
                .start();
        systemd.awaitLine("namespaces of pid");
        ProcessHandle unshare =
                ProcessHandle.of(Long.parseLong(systemd.find("of pid (\\d+)"))).orElseThrow();
        eventually("the service has started").until(() -> Files.exists(folder.resolve("output/log")));
        firstPid = unshare.children().findFirst().orElseThrow().pid();
    }

    private Command muster(String subcommand, Object... args) {
        return lab.command(
                        Dist.prefix().resolve("bin/muster"),
                        subcommand,
                        "--server",
                        network.storeHost().address())
                .args(args)
                .env("RES_OPTIONS", "attempts:0")
                .env("OMP_NUM_THREADS", 1)
                .on(network.workerHost());
    }

    private Command systemctl(Object... args) {
        return lab.command("nsenter", "--target", firstPid, "--mount", "--pid", "--cgroup", "systemctl")
                .args(args)
                .args("muster.service");
    }

    private String property(String name) {
        return systemctl("show", "--value", "--property=" + name).output().strip();
    }

    private String log() throws IOException {
        return Files.readString(folder.resolve("output/log"));
    }
}
