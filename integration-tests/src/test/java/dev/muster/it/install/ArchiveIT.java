package dev.muster.it.install;

import static dev.muster.it.support.Wait.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Dist;
import dev.muster.it.support.Lab;
import dev.muster.it.support.MusterProcess;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The archive, unpacked outside the checkout. */
@Slow
class ArchiveIT {
    /** With this, Java refuses to start if the class cache does not fit. */
    static final String NEEDS_CACHE = "-XX:AOTMode=on";

    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void trainsReadOnlyThroughALinkForAUserWithoutAHomeOrJava() throws IOException {
        Requires.root();
        Path torch = Torch.newest().python().getParent().getParent();
        Path node = Project.ROOT.resolve("integration-tests/src/test/shell/bare-node.sh");

        Command.Result job = lab.command("unshare", "--mount", "bash", node, unpack("muster"), torch, Project.ROOT)
                .args("MUSTER_JAVA_OPTS=" + NEEDS_CACHE, "USER=trainer", "GLOO_SOCKET_IFNAME=lo", "OMP_NUM_THREADS=1")
                .args("RES_OPTIONS=attempts:0", "muster", "run", "--", "python", "/opt/a tool/share/muster/ddp.py")
                .run();

        assertThat(job.stdout()).as(job.stderr()).startsWith("Trained on 4 ranks");
        assertThat(job.stderr()).contains("1 run of 4 ranks completed").doesNotContain("WARNING");
        assertThat(job.status()).isZero();
    }

    @Test
    void servesOnItsOwnJava25() throws IOException {
        MusterProcess muster =
                lab.muster().launcher(unpack("muster").resolve("bin/muster")).start();

        assertThat(muster.get("/metrics")).contains("muster_build_info{java=\"25");
        assertThat(muster.get("/")).contains("<html");
        muster.process().awaitLine("with epoll");
    }

    /** The shell spells the name, as this JVM's locale may not. */
    @ParameterizedTest
    @ValueSource(strings = {"caf\\303\\251", "a%%20b #c", "it's \"$HOME\" *"})
    void runsFromAnOddFolderWithNoLocale(String name) throws IOException {
        String script =
                "to=$(printf \"$0\") && mv muster \"$to\" && exec env -i \"./$to/bin/muster\" run -- /usr/bin/env";

        String variables = lab.command("sh", "-c", script, name)
                .in(unpack("muster").getParent())
                .output();

        assertThat(variables.lines().map(line -> line.split("=", 2)[0]))
                .containsExactlyInAnyOrder(
                        "MUSTER_HOOK", "MUSTER_AGENT", "MUSTER_ATTEMPT", "MUSTER_WATCH_MILLIS", "PYTHONPATH");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void filesWithAccentsAreFoundWithNoLocale(boolean installed) {
        String script = "name=$(printf 'caf\\303\\251') && mkdir $name && cd $name"
                + " && LC_ALL=C \"$0\" run --report $name.json -- sh -c 'echo $LC_ALL' && test -s $name.json";

        assertThat(lab.command("sh", "-c", script, installed ? launcher() : Project.LAUNCHER)
                        .in(lab.scratch())
                        .output())
                .isEqualTo("C\n");
    }

    @Test
    void aHugeEnvironmentReachesTheCommand() {
        Command muster = lab.command(launcher(), "run", "--", "sh", "-c", "echo ${#V9} $PATH");
        for (int i = 0; i < 10; i++) {
            muster = muster.env("V" + i, "x".repeat(100_000));
        }

        assertThat(muster.output()).isEqualTo("100000 " + System.getenv("PATH") + "\n");
    }

    @Test
    void theUsersJavaSettingsReachTheCommandAndNotMuster() {
        List<String> given = List.of(
                "JAVA_HOME=/nowhere",
                "JAVA_TOOL_OPTIONS=-XX:+UseG1GC",
                "_JAVA_OPTIONS=-Xbad",
                "JDK_JAVA_OPTIONS=-Xbad",
                "CLASSPATH=/nowhere",
                "PATH=/nowhere",
                "LD_LIBRARY_PATH=" + System.getProperty("java.home") + "/lib/server");

        Command.Result result = lab.command("env", given, launcher(), "run", "--", "/usr/bin/env")
                .run();

        assertThat(result.stdout().lines()).as(result.stderr()).containsAll(given);
        assertThat(result.stderr().lines()).allMatch(line -> line.startsWith("muster: "));
    }

    @Test
    void runsUnderALoginNodesLimitOnAddressSpace() {
        assertThat(lab.command("prlimit", "--as=" + (2L << 30), launcher(), "run", "--", "echo", "ran")
                        .output())
                .isEqualTo("ran\n");
    }

    /** The command sends the signal itself, so that it comes before the agent has done anything else. */
    @ParameterizedTest
    @ValueSource(strings = {"on", "off"})
    void aKilledAgentsCommandEnds(String hook) {
        String script = "kill -KILL $PPID; echo pid $$; exec sleep 600";
        Child agent = lab.command(launcher(), "run", "--hook", hook, "--", "sh", "-c", script)
                .start();
        agent.awaitExit();
        eventually().until(() -> agent.output().contains("pid "));
        long pid = Long.parseLong(agent.awaitLine("pid ").substring("pid ".length()));

        eventually("the command is gone")
                .until(() -> ProcessHandle.of(pid)
                        .flatMap(process -> process.info().command())
                        .isEmpty());
    }

    @Test
    void aCacheThatIsCutShortOrMissingIsDoneWithout() throws IOException {
        Path prefix = unpack("muster");
        Path cache = prefix.resolve("libexec/muster/classes");
        byte[] whole = Files.readAllBytes(cache);
        Command version = lab.command(prefix.resolve("bin/muster"), "--version");

        Files.write(cache, Arrays.copyOf(whole, whole.length / 2));
        assertThat(version.run().output()).matches("muster \\S+\n");
        Files.delete(cache);
        assertThat(version.run().output()).matches("muster \\S+\n");
    }

    @Test
    void aPlaceFromWhichItCannotRunIsExplained() throws IOException {
        Path alone = Files.copy(launcher(), lab.scratch().resolve("muster"));

        assertThat(lab.command("sh", alone).run().stderr()).contains("Link to bin/muster instead of copying it");
        assertThat(lab.command(unpack("a:b").resolve("bin/muster")).run().stderr())
                .contains("has a ':'");
    }

    @Test
    void aCopyTakesOnlyMusterAndLeavesWhatIsThere() throws IOException {
        Path prefix = unpack("environment");
        Files.createFile(prefix.resolve("bin/python"));
        Path target = lab.scratch();
        Path file = Files.createFile(target.resolve("kept"));
        Command copy = lab.command(prefix.resolve("bin/muster"), "copy");

        copy.args(target).output();
        copy.args(prefix).output();

        assertThat(target.resolve("bin").toFile().list()).containsExactly("muster");
        assertThat(file).exists();
        for (Path place : List.of(target, prefix)) {
            assertThat(lab.command(place.resolve("bin/muster"), "--version")
                            .env("MUSTER_JAVA_OPTS", NEEDS_CACHE)
                            .output())
                    .startsWith("muster ");
        }
        Command.Result refused = copy.args(file).run();
        assertThat(refused.status()).isEqualTo(1);
        assertThat(refused.stderr()).startsWith("muster copy: " + file).hasLineCount(1);
        assertThat(lab.musterCommand("copy", target).run().stderr()).contains("scripts/dist");
    }

    @Test
    void theChecksumsCoverEveryFile() {
        Path sums = Dist.file("SHA256SUMS");

        assertThat(lab.command("sha256sum", "--check", sums)
                        .in(sums.getParent())
                        .output()
                        .lines())
                .hasSize(3)
                .anyMatch(line -> line.endsWith(".tar.gz: OK"))
                .anyMatch(line -> line.endsWith(".whl: OK"));
    }

    @Test
    void everyLibraryInTheJarIsListedWithItsLicence() throws IOException {
        Path doc = Dist.prefix().resolve("share/doc/muster");
        String list = Files.readString(doc.resolve("THIRD-PARTY.md"));

        try (ZipFile jar = new ZipFile(Project.JAR.toFile())) {
            assertThat(jar.stream()
                            .map(ZipEntry::getName)
                            .filter(name -> name.endsWith(".class"))
                            .map(name -> name.replaceFirst("^META-INF/versions/\\d+/", ""))
                            .map(name -> name.replaceFirst("^([^/]+(/[^/.]+(?=/))?).*", "$1"))
                            .filter(place -> !place.equals("dev/muster"))
                            .distinct())
                    .isNotEmpty()
                    .allSatisfy(place -> assertThat(list).contains("`" + place + "`"));
        }
        assertThat(doc.resolve("licenses/jar/LICENSE.txt")).content().contains("Gil Tene", "QOS.ch");
        assertThat(doc.resolve("licenses/java/java.base/LICENSE")).content().contains("CLASSPATH");
        for (String text : List.of("EPL-2.0.md", "libffi.txt", "jar/LICENSE", "jar/NOTICE", "jar/lit-html-LICENSE")) {
            assertThat(doc.resolve("licenses").resolve(text)).isNotEmptyFile();
        }
    }

    private static Path launcher() {
        return Dist.prefix().resolve("bin/muster");
    }

    private Path unpack(String name) throws IOException {
        Path folder = Files.createDirectory(lab.scratch().resolve(name));
        lab.command("tar", "-xf", Dist.file(".tar.gz"), "--strip-components=1")
                .in(folder)
                .output();
        return folder;
    }
}
