package dev.muster.internal.node.common;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** One of this process's outputs, which may or may not be a terminal. */
public enum Terminal {
    OUT(1),
    ERR(2);

    public enum Style {
        BOLD("1"),
        FAINT("2"),
        RED("1;31"),
        GREEN("32"),
        YELLOW("33");

        private final String code;

        Style(String code) {
            this.code = code;
        }

        public String paint(String text) {
            return "\033[" + code + "m" + text + "\033[0m";
        }
    }

    private final Path descriptor;

    Terminal(int descriptor) {
        this.descriptor = Path.of("/proc/self/fd/" + descriptor);
    }

    /** Whether it is one that understands escape codes. Java's own console would need the input to be a terminal too. */
    public boolean isInteractive() {
        try {
            return Files.readSymbolicLink(descriptor).toString().matches("/dev/(pts/|tty|console).*")
                    && !"dumb".equals(System.getenv("TERM"));
        } catch (IOException noProc) {
            return false;
        }
    }

    public boolean hasColour() {
        return System.getenv().getOrDefault("NO_COLOR", "").isEmpty() && isInteractive();
    }

    public Path device() {
        return descriptor;
    }
}
