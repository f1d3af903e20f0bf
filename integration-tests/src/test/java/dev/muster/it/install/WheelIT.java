package dev.muster.it.install;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.it.support.Child;
import dev.muster.it.support.Command;
import dev.muster.it.support.Dist;
import dev.muster.it.support.Lab;
import dev.muster.it.support.Project;
import dev.muster.it.support.Requires;
import dev.muster.it.support.Slow;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Pip installs the wheel, and a clone, into fresh environments outside the checkout. It is given no index. */
@Slow
class WheelIT {
    private static final List<String> INSTALL =
            List.of("-m", "pip", "--isolated", "install", "--no-index", "--no-cache-dir");

    @RegisterExtension
    final Lab lab = new Lab();

    @Test
    void givesACommandThatTrainsAndLeavesOtherPythonsAlone() throws IOException {
        Path environment = newEnvironment();
        Command python = inside(environment, "python");
        String state = "import os, sys; %s; print(sorted(os.environ.items()), sys.path, len(sys.meta_path),"
                + " sorted(set(sys.modules) - {'muster'}))";
        String before = python.args("-c", state.formatted("pass")).output();

        python.args(INSTALL, Dist.file(".whl")).output();

        assertTrains(inside(environment, "muster").env("MUSTER_JAVA_OPTS", ArchiveIT.NEEDS_CACHE));
        assertThat(python.args("-c", state.formatted("import muster")).output()).isEqualTo(before);
        assertThat(python.args("-m", "muster", "run", "--", "/bin/sh", "-c", "exit 7")
                        .run()
                        .status())
                .isEqualTo(7);
        python.args("-m", "pip", "uninstall", "--yes", "muster").output();
        try (Stream<Path> left = Files.walk(environment)) {
            assertThat(left.filter(Files::isRegularFile).map(environment::relativize))
                    .noneMatch(file -> file.toString().contains("muster"));
        }
    }

    @Test
    void installsIntoAUsersFolderWithTheOldestPython() {
        Path home = lab.scratch();
        Path python = Torch.matrix().get(0).python();
        Requires.that(
                !Files.exists(python.resolveSibling("../pyvenv.cfg")), "a Python that is no venv, as from micromamba");
        Command user = lab.command(python).env("PYTHONUSERBASE", home).env("PYTHONNOUSERSITE", "");

        user.args(INSTALL, "--user", Dist.file(".whl")).output();

        assertThat(lab.command(home.resolve("bin/muster"), "--version").output())
                .startsWith("muster ")
                .isEqualTo(user.args("-m", "muster", "--version").output());
    }

    @Test
    void itsTagIsTheOneThatAuditwheelFindsAndItIsSmall() throws IOException {
        Path wheel = Dist.file(".whl");
        System.out.println("The wheel has " + Files.size(wheel) + " bytes");

        String audit = lab.command(Requires.program("auditwheel"), "show", wheel)
                .output()
                .replace('\n', ' ');

        // Its first verdict is plain Linux, as it cannot tell that Java loads the wheel's own libjvm before the rest.
        String tag = audit.replaceFirst(".*constrains the platform tag to \"(\\w+)\".*", "$1");
        assertThat(wheel.getFileName().toString()).as(audit).endsWith(tag + ".whl");
        assertThat(Files.size(wheel)).isLessThan(80_000_000);
    }

    /** With the JDK of the tests, which need not be 25. */
    @Test
    void pipBuildsItFromAGitRepository() throws IOException {
        Path repository = lab.scratch();
        lab.command(
                        "sh",
                        "-c",
                        "git ls-files -z -co --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C \"$0\"",
                        repository)
                .in(Project.ROOT)
                .output();
        Command git = lab.command("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
                .env("GIT_CONFIG_GLOBAL", "/dev/null")
                .in(repository);
        Stream.of("init -q", "add .", "commit -qm copy")
                .forEach(step -> git.args(List.of(step.split(" "))).output());
        Path environment = newEnvironment();
        String jdk = System.getProperty("java.home");

        Child pip = lab.command(environment.resolve("bin/python"), INSTALL, "--verbose")
                .args("--config-settings=jdk=" + jdk, "git+file://" + repository)
                .env("PATH", System.getProperty("maven.home") + "/bin:" + System.getenv("PATH"))
                .env(
                        "MAVEN_OPTS",
                        "-XX:TieredStopAtLevel=1 -Dmaven.repo.local=" + System.getProperty("maven.repository"))
                .start();
        pip.awaitLine("Bundling Java " + Runtime.version().feature());
        pip.awaitSuccess();

        assertTrains(inside(environment, "muster"));
        // Debian's JDK needs the system's zlib and C++ library, and so must not claim to run on any glibc.
        String needs = lab.command("ldd", environment.resolve("libexec/muster/java/lib/server/libjvm.so"))
                .output();
        assertThat(pip.output().contains("manylinux")).isEqualTo(!needs.contains("libstdc++"));
    }

    private void assertTrains(Command muster) {
        Command.Result job = muster.args("run", "--", Torch.newest().python(), "../share/muster/ddp.py")
                .env("GLOO_SOCKET_IFNAME", "lo")
                .env("RES_OPTIONS", "attempts:0")
                .env("OMP_NUM_THREADS", 1)
                .run();

        assertThat(job.output()).contains("Trained on 4 ranks", "1 run of 4 ranks completed");
        assertThat(job.status()).isZero();
    }

    private Path newEnvironment() {
        Path folder = lab.scratch().resolve("an environment");
        lab.command(Torch.newest().python(), "-m", "venv", folder).output();
        return folder;
    }

    /** The PATH has the environment alone, and so no Java. */
    private Command inside(Path environment, String program) {
        Path bin = environment.resolve("bin");
        return lab.command("env", "-u", "JAVA_HOME", "PATH=" + bin, program).in(bin);
    }
}
