package dev.muster.internal.host.cluster;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.ratis.proto.RaftProtos;

/**
 * The two files in which Ratis records a member's vote, and the list of members. A write that meets a full disk leaves
 * such a file empty, so each has a copy. Nobody was told of what that write held.
 *
 * @param group the folder of the member's Raft group
 */
record RaftMetadata(Path group) {
    private static final Pattern TERM = Pattern.compile("(?m)^term=(\\d{1,18})$");

    /** Call it before a vote is sent, and whenever else the files may have changed. One thread at a time. */
    void copy() throws IOException {
        for (Path file : List.of(vote(), members())) {
            byte[] content = read(file);
            if (content.length > 0 && !Arrays.equals(content, read(copyOf(file)))) {
                Disk.replace(copyOf(file), content);
            }
        }
    }

    boolean hasVote() throws IOException {
        return lastWhole(vote()).length > 0;
    }

    /** With no vote on record a member could vote twice, and with no members it could lead alone. */
    void verify(boolean needsMembers) throws IOException {
        termIn(lastWhole(vote()));
        try {
            if ((needsMembers || Files.exists(members()))
                    && !RaftProtos.LogEntryProto.parseFrom(lastWhole(members())).hasConfigurationEntry()) {
                throw new IOException();
            }
        } catch (IOException e) {
            throw LogCheck.damaged("raft-meta.conf cannot be read");
        }
    }

    /** Call it after {@link #verify}, and before Ratis starts. */
    void restore(long termOfLog) throws IOException {
        if (isEmptied(vote())) {
            byte[] copy = lastWhole(vote());
            // Ratis goes on in a term that it could not record. That term has had its leader, and needs no vote.
            byte[] ofLog = ("term=" + termOfLog + "\nvotedFor=unknown\n").getBytes(StandardCharsets.US_ASCII);
            Disk.replace(vote(), termIn(copy) < termOfLog ? ofLog : copy);
        }
        if (isEmptied(members())) {
            Disk.replace(members(), lastWhole(members()));
        }
    }

    private static long termIn(byte[] vote) throws IOException {
        Matcher term = TERM.matcher(new String(vote, StandardCharsets.ISO_8859_1));
        if (!term.find()) {
            throw LogCheck.damaged("raft-meta cannot be read");
        }
        return Long.parseLong(term.group(1));
    }

    private static byte[] lastWhole(Path file) throws IOException {
        return read(isEmptied(file) ? copyOf(file) : file);
    }

    private static boolean isEmptied(Path file) throws IOException {
        return Files.exists(file) && Files.size(file) == 0;
    }

    private static byte[] read(Path file) throws IOException {
        return Files.exists(file) ? Files.readAllBytes(file) : new byte[0];
    }

    private static Path copyOf(Path file) {
        return file.resolveSibling(file.getFileName() + ".copy");
    }

    private Path vote() {
        return group.resolve("current/raft-meta");
    }

    private Path members() {
        return group.resolve("current/raft-meta.conf");
    }
}
