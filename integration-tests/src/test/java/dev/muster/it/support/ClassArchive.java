package dev.muster.it.support;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** The jar's classes, ready parsed. The tests start Java many hundred times, and this halves each start. */
public final class ClassArchive {
    /** Made at its first use, from what a server and the commands load in their usual work. */
    public static final String OPTION = "-XX:SharedArchiveFile=" + Io.unchecked(ClassArchive::record);

    private final Lab lab;
    private final List<Path> lists = new ArrayList<>();

    private ClassArchive(Lab lab) {
        this.lab = lab;
    }

    private static Path record() throws IOException {
        Path archive = Project.JAR.resolveSibling("test-classes-" + System.getProperty("fork.number") + ".jsa");
        try (Lab lab = new Lab()) {
            ClassArchive recording = new ClassArchive(lab);
            recording.rehearse();
            Path list = Files.write(lab.scratch().resolve("classes"), recording.classes());
            lab.command(Project.JAVA, MusterProcess.QUICK_JVM, "-Xshare:dump", "-XX:SharedClassListFile=" + list)
                    .args("-XX:SharedArchiveFile=" + archive, "-cp", Project.JAR)
                    .output();
        }
        return archive;
    }

    private void rehearse() {
        int port = Ports.free();
        Child server = muster("--bind=127.0.0.1", "--port=0", "--admin-port", port)
                .args("--data-dir", lab.scratch().resolve("data"))
                .start();
        server.awaitLine("is ready");
        muster("run", "--server=127.0.0.1:" + port, "--", "true").output();
        muster("status", "--server=127.0.0.1:" + port).output();
        server.signal("TERM");
        server.awaitSuccess();
        muster("run", "--", "true").output();
    }

    private Command muster(Object... args) {
        Path list = lab.scratch().resolve("classes");
        lists.add(list);
        return lab.command(
                        Project.JAVA, MusterProcess.QUICK_JVM, "-XX:DumpLoadedClassList=" + list, "-jar", Project.JAR)
                .args(args);
    }

    /** Those that were loaded, and all of Muster's own. */
    private Set<String> classes() throws IOException {
        Set<String> classes = new LinkedHashSet<>();
        for (Path list : lists) {
            // Each list numbers its classes from 0.
            Files.readAllLines(list).forEach(line -> classes.add(line.replaceFirst(" id: .*", "")));
        }
        try (ZipFile jar = new ZipFile(Project.JAR.toFile())) {
            jar.stream()
                    .map(ZipEntry::getName)
                    .filter(name -> name.startsWith("dev/muster/") && name.endsWith(".class"))
                    .forEach(name -> classes.add(name.substring(0, name.length() - ".class".length())));
        }
        return classes;
    }
}
