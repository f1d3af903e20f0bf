package dev.muster.it.support;

import java.io.IOException;
import java.io.UncheckedIOException;

/** Spares tests and their lambdas the checked exceptions of I/O. */
public final class Io {
    public interface Call<T> {
        T call() throws IOException, InterruptedException;
    }

    private Io() {}

    public static <T> T unchecked(Call<T> call) {
        try {
            return call.call();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }
}
