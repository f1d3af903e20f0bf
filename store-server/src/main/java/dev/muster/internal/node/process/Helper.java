package dev.muster.internal.node.process;

import java.util.List;

/** A child that reads a pipe from this process, and so notices its end. */
record Helper(long pid, int pipe) {
    private static final int O_CLOEXEC = 0x80000;
    private static final int O_NONBLOCK = 0x800;
    private static final int F_SETFL = 4;

    static Helper start(Children children, List<String> words, Environment variables, long blocked, boolean ownSession)
            throws StartException {
        int[] ends = new int[2];
        if (Libc.pipe2(ends, O_CLOEXEC) != 0) {
            throw new StartException(StartException.OWN_FAILURE, "cannot make a pipe: " + Libc.strerror(Libc.errno()));
        }
        Libc.fcntl(ends[1], F_SETFL, O_NONBLOCK);
        try (Spawn spawn = Spawn.ofHelper(ends[0], variables, blocked, ownSession)) {
            return new Helper(children.startHelper(spawn, words), ends[1]);
        } catch (StartException e) {
            Libc.close(ends[1]);
            throw e;
        } finally {
            Libc.close(ends[0]);
        }
    }

    /** A short line is written whole. False if it was dropped, as the helper has stopped reading. */
    boolean tell(String line) {
        return Libc.write(pipe, RawText.forC(line.concat("\n")), line.length() + 1L) > 0;
    }
}
