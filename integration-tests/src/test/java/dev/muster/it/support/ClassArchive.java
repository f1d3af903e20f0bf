package dev.muster.it.support;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** The jar's classes, ready parsed. The tests start Java many hundred times, and this halves each start. */
public final class ClassArchive {
    /** Made at its first use, by a server that is taken through its usual work. */
    public static final String OPTION = "-XX:SharedArchiveFile=" + record();

    private ClassArchive() {}

    private static Path record() {
        Path archive = Project.JAR.resolveSibling("test-classes-" + System.getProperty("fork.number") + ".jsa");
        int port = Ports.free();
        List<String> java = Stream.concat(Stream.of(Project.JAVA.toString()), MusterProcess.QUICK_JVM.stream())
                .toList();
        List<Object> jar = List.of("-jar", Project.JAR);
        try (Lab lab = new Lab()) {
            Child server = lab.command(java, "-XX:ArchiveClassesAtExit=" + archive, jar)
                    .args(
                            "--bind=127.0.0.1",
                            "--port=0",
                            "--admin-port",
                            port,
                            "--data-dir",
                            lab.scratch().resolve("data"))
                    .start();
            server.awaitLine("is ready");
            lab.command(java, jar, "run", "--server=127.0.0.1:" + port, "--", "true")
                    .output();
            lab.command(java, jar, "status", "--server=127.0.0.1:" + port).output();
            server.signal("TERM");
            server.awaitSuccess();
        }
        return archive;
    }
}
