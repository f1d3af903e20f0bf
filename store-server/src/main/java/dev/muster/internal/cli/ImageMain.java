package dev.muster.internal.cli;

import java.util.Arrays;

/** The image has no shell, so its command is a {@code #!} line that names Java. Linux adds that file as an argument. */
public final class ImageMain {
    private ImageMain() {}

    public static void main(String[] args) {
        System.setProperty(DockerHost.IN_IMAGE, "true");
        Main.main(Arrays.copyOfRange(args, 1, args.length));
    }
}
