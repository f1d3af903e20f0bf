package dev.muster.it.benchmark;

import dev.muster.it.support.Project;
import dev.muster.it.support.Torch;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;

/** A server to measure. Each prints {@code MASTER_PORT=N} once it is ready. */
sealed interface Contender {
    /** For a column's heading. */
    String name();

    /** With exact versions. */
    String description();

    ProcessBuilder command(List<String> flags);

    record Libuv(Torch torch) implements Contender {
        @Override
        public String name() {
            return "PyTorch " + torch.release();
        }

        @Override
        public String description() {
            return torch + " (libuv)";
        }

        @Override
        public ProcessBuilder command(List<String> flags) {
            ProcessBuilder builder = new ProcessBuilder(
                    torch.python().toString(),
                    Project.PYTHON.resolve("benchmark/libuv_store.py").toString());
            // Otherwise it asks DNS for the name of each client.
            builder.environment().put("RES_OPTIONS", "attempts:0");
            builder.environment().put("OMP_NUM_THREADS", "1");
            return builder;
        }
    }

    /** One checkout, on one JDK. */
    record Muster(Path checkout, Path javaHome, String javaVersion) implements Contender {
        static Muster on(Path checkout, Path javaHome) throws IOException {
            Path file = javaHome.resolve("release");
            if (!Files.isRegularFile(file)) {
                throw new IOException(javaHome + " is not the home of a JDK: it has no file named release");
            } else if (!Files.isRegularFile(checkout.resolve("muster"))) {
                throw new IOException(checkout + " is not a checkout of Muster: it has no file named muster");
            }
            Properties release = new Properties();
            try (Reader reader = Files.newBufferedReader(file)) {
                release.load(reader);
            }
            return new Muster(
                    checkout, javaHome, release.getProperty("JAVA_VERSION", "?").replace("\"", ""));
        }

        @Override
        public String name() {
            return build() + ", JDK " + javaVersion.split("\\.", -1)[0];
        }

        @Override
        public String description() {
            return build() + " on JDK " + javaVersion;
        }

        @Override
        public ProcessBuilder command(List<String> flags) {
            ProcessBuilder builder =
                    launch("--bind", "127.0.0.1", "--allow", "127.0.0.0/8", "--port", "0", "--admin-port", "0");
            builder.command().addAll(flags);
            return builder;
        }

        ProcessBuilder launch(String... arguments) {
            ProcessBuilder builder =
                    new ProcessBuilder(checkout.resolve("muster").toString());
            builder.command().addAll(List.of(arguments));
            builder.environment().keySet().removeIf(name -> name.matches("MUSTER_(?!JAVA_OPTS).*"));
            builder.environment().put("JAVA_HOME", javaHome.toString());
            return builder;
        }

        private String build() {
            return checkout.equals(Project.ROOT)
                    ? "Muster"
                    : checkout.getFileName().toString();
        }
    }
}
