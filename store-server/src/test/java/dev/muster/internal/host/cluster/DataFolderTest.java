package dev.muster.internal.host.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.core.state.Rules;
import dev.muster.internal.net.transport.PeerAddress;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.apache.ratis.proto.RaftProtos;
import org.apache.ratis.thirdparty.com.google.common.primitives.Bytes;
import org.apache.ratis.thirdparty.com.google.common.primitives.Ints;
import org.apache.ratis.thirdparty.com.google.protobuf.ByteString;
import org.apache.ratis.util.MD5FileUtil;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class DataFolderTest {
    private static final int SECTOR_BYTES = 512;

    private Path folder;

    private interface Harm {
        void to(DataFolderTest test) throws IOException;
    }

    @BeforeEach
    void copyTheRecording(@TempDir Path parent) throws IOException {
        folder = RecordedFolder.copyInto(parent);
    }

    static Stream<Arguments> harms() {
        return Stream.of(
                harm(
                        "it has format 2, from a newer Muster",
                        test -> test.edit("member.json", "\"format\":1", "\"format\":2")),
                harm("damaged: member.json cannot be read", test -> test.edit("member.json", "}", "")),
                harm(
                        "damaged: member.json cannot be read",
                        test -> test.edit("member.json", "\"group\":\"", "\"group\":\"x")),
                harm("damaged: member.json names no format", test -> test.cut("member.json", 0)),
                harm("damaged: member.json is missing", test -> Files.delete(test.find("member.json"))),
                harm(
                        "belongs to the cluster member at b:29590",
                        test -> test.edit("member.json", "\"address\":\"\"", "\"address\":\"b:29590\"")),
                harm("does not match its checksum", test -> test.flip("snapshot\\.\\d+_\\d+", 100)),
                harm("does not match its checksum", test -> Files.delete(test.find(".*md5"))),
                harm("written by a newer Muster, with rules of version", test -> {
                    test.flip("snapshot\\.\\d+_\\d+", 6);
                    MD5FileUtil.computeAndSaveMd5ForFile(
                            test.find("snapshot\\.\\d+_\\d+").toFile());
                }),
                harm("cannot be read after entry", test -> test.flip("log_inprogress.*", 100)),
                harm("cannot be read after entry", test -> test.flip("log_0-.*", 2)),
                harm("ends at entry", test -> test.cut("log_0-.*", 200)),
                harm("and had reached", test -> test.cut("log_inprogress.*", 0)),
                harm("and had reached", test -> Files.delete(test.find("log_inprogress.*"))),
                harm("of its log are missing", test -> {
                    Files.delete(test.find("log_0-.*"));
                    Files.delete(test.find("snapshot\\.\\d+_\\d+"));
                }),
                harm("raft-meta cannot be read", test -> test.cut("raft-meta", 1)),
                harm("raft-meta cannot be read", test -> {
                    test.cut("raft-meta", 0);
                    Files.deleteIfExists(test.find("raft-meta").resolveSibling("raft-meta.copy"));
                }),
                harm("raft-meta.conf cannot be read", test -> test.cut("raft-meta.conf", 9)));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("harms")
    void aFolderThatIsNotWholeOrNotOursIsNamedAndLeftAlone(String message, Harm harm) throws IOException {
        harm.to(this);
        Map<Path, String> before = contents();
        assertThatThrownBy(() -> DataFolder.open(RecordedFolder.alone(folder)))
                .hasMessageStartingWith("cannot use --data-dir " + folder)
                .hasMessageContaining(message);
        assertThat(contents()).isEqualTo(before);
    }

    @Test
    void aLoneServersFolderIsNoMembers() {
        PeerAddress self = PeerAddress.parse("a");
        assertThatThrownBy(() ->
                        DataFolder.open(new ClusterSettings(folder, null, self, List.of(self), null, Duration.ZERO)))
                .hasMessageContaining("belongs to a server without --peers, and this is the member at a:29590");
    }

    @Test
    void somebodyElsesFolderIsNotTouched() throws IOException {
        Path home = Files.createDirectory(folder.resolveSibling("home"));
        Path thesis = Files.writeString(home.resolve("thesis.tex"), "text");
        Set<PosixFilePermission> before = Files.getPosixFilePermissions(home);
        assertThatThrownBy(() -> DataFolder.open(RecordedFolder.alone(home)))
                .hasMessageContaining("not Muster's: it holds thesis.tex");
        assertThatThrownBy(() -> DataFolder.open(RecordedFolder.alone(thesis))).hasMessageContaining("it is a file");
        assertThat(home.toFile().list()).containsExactly("thesis.tex");
        assertThat(Files.getPosixFilePermissions(home)).isEqualTo(before);
    }

    @Test
    void aNewVolumeIsEmptyAndBecomesPrivate() throws IOException {
        Path volume = folder.resolveSibling("volume");
        Files.createDirectories(volume.resolve("lost+found"));
        Files.setPosixFilePermissions(volume, PosixFilePermissions.fromString("rwxrwxr-x"));
        assertThat(DataFolder.open(RecordedFolder.alone(volume)).manifest()).isNull();
        assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(volume)))
                .isEqualTo("rwx------");
    }

    @Test
    void aWriteThatAPowerCutTearsAtAnyByteAndInAnyOrderOfPagesIsDropped() throws IOException {
        Path segment = find("log_inprogress_10");
        byte[] whole = Files.readAllBytes(segment);
        Random chance = new Random(1);
        List<byte[]> entries = List.of(entry(15, 700, chance), entry(16, 20, chance), entry(17, 900, chance));
        byte[] written = Bytes.concat(whole, entries.get(0), entries.get(1), entries.get(2));
        int firstSector = whole.length / SECTOR_BYTES;
        int sectors = (written.length - 1) / SECTOR_BYTES - firstSector + 1;
        for (int length = whole.length; length <= written.length; length++) {
            // The last length meets every choice of sectors, and the others one each.
            for (int lost : length < written.length
                    ? List.of(chance.nextInt(1 << sectors))
                    : IntStream.range(0, 1 << sectors).boxed().toList()) {
                byte[] torn = Arrays.copyOf(Arrays.copyOf(written, length), written.length + SECTOR_BYTES);
                for (int at = whole.length; at < length; at++) {
                    torn[at] = (lost >> (at / SECTOR_BYTES - firstSector) & 1) == 1 ? 0 : torn[at];
                }
                Files.write(segment, torn);
                verify();

                int kept = whole.length;
                for (byte[] entry : entries) {
                    if (!Arrays.equals(torn, kept, kept + entry.length, entry, 0, entry.length)) {
                        break;
                    }
                    kept += entry.length;
                }
                assertThat(Arrays.copyOf(Files.readAllBytes(segment), torn.length))
                        .as("cut at %d, without sectors %s", length, Integer.toBinaryString(lost))
                        .isEqualTo(Arrays.copyOf(Arrays.copyOf(written, kept), torn.length));
            }
        }
    }

    @Test
    void aFlippedBitBeforeAWholeEntryIsNoTornWrite() throws IOException {
        Random chance = new Random(1);
        byte[] damaged = entry(15, 100, chance);
        damaged[50] ^= 1;
        Files.write(
                find("log_inprogress_10"), Bytes.concat(damaged, entry(16, 100, chance)), StandardOpenOption.APPEND);
        assertThatThrownBy(this::verify).hasMessageContaining("cannot be read after entry 14");
    }

    @Test
    void aFollowerThatStoppedWhileItCutItsLogShortKeepsWhatIsLeft() throws IOException {
        Path last = find("log_inprogress_10");
        Files.move(last, last.resolveSibling("log_10-19"));
        verify();
        assertThat(last.resolveSibling("log_10-14")).exists();
    }

    @Test
    void aCrashWhileASnapshotArrivesLeavesTheOldOneAndNothingElse() throws IOException {
        Map<Path, String> before = contents();
        Path snapshots = find("snapshot\\.\\d+_\\d+").getParent();
        Files.writeString(snapshots.resolve("unfinished"), "half");
        Files.writeString(
                Files.createDirectories(snapshots.resolveSibling("tmp/snapshot-1"))
                        .resolve("snapshot.9_99"),
                "half");
        Files.move(snapshots, snapshots.resolveSibling("sm.tmp20270101-120000_000"));

        assertThat(DataFolder.open(RecordedFolder.alone(folder)).manifest()).isNotNull();
        assertThat(contents()).isEqualTo(before);
    }

    @Test
    void aSegmentThatACrashLeftEmptyIsRemoved() throws IOException {
        Path last = find("log_inprogress_10");
        Files.move(last, last.resolveSibling("log_10-14"));
        Path begun = Files.createFile(last.resolveSibling("log_inprogress_15"));
        assertThat(DataFolder.open(RecordedFolder.alone(folder)).manifest()).isNotNull();
        assertThat(begun).doesNotExist();
    }

    /** As a start does, but without the lock, which this JVM could take only once. */
    @ParameterizedTest
    @ValueSource(strings = {"raft-meta", "raft-meta.conf"})
    void aFileThatAFullDiskHasEmptiedIsRestored(String name) throws IOException {
        Path file = find(name);
        byte[] whole = Files.readAllBytes(file);
        new RaftMetadata(file.getParent().getParent()).copy();
        cut(name, 0);
        new RaftMetadata(file.getParent().getParent()).copy();

        verify();
        assertThat(file).hasBinaryContent(whole);
    }

    @Test
    void aRestoredVoteIsOfNoEarlierTermThanTheLog() throws IOException {
        Path vote = find("raft-meta");
        String term = Files.readAllLines(vote).stream()
                .filter(line -> line.startsWith("term="))
                .findAny()
                .orElseThrow();
        Files.writeString(vote.resolveSibling("raft-meta.copy"), "term=0\nvotedFor=\n");
        cut("raft-meta", 0);

        verify();
        assertThat(Files.readAllLines(vote)).containsExactly(term, "votedFor=unknown");
    }

    @Test
    void aManifestThatMeetsAFullDiskIsAsItWas() throws IOException {
        Path manifest = find("member.json");
        String whole = Files.readString(manifest);
        Files.createSymbolicLink(folder.resolve("member.json.tmp"), Path.of("/dev/full"));

        assertThatThrownBy(() -> Disk.replace(manifest, new byte[1])).isInstanceOf(IOException.class);
        assertThat(manifest).hasContent(whole);
    }

    private void verify() throws IOException {
        LogCheck.verify(Disk.list(folder.resolve("raft")).get(0), 14);
    }

    /** As it stands in a segment. */
    private static byte[] entry(long index, int length, Random chance) throws IOException {
        byte[] content = new byte[2 * Long.BYTES + length];
        chance.nextBytes(content);
        ByteBuffer.wrap(content).putLong(LogApplier.ANY_TERM).putLong(Rules.FIRST);
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        RaftProtos.LogEntryProto.newBuilder()
                .setTerm(2)
                .setIndex(index)
                .setStateMachineLogEntry(
                        RaftProtos.StateMachineLogEntryProto.newBuilder().setLogData(ByteString.copyFrom(content)))
                .build()
                .writeDelimitedTo(out);
        CRC32C checksum = new CRC32C();
        checksum.update(out.toByteArray());
        return Bytes.concat(out.toByteArray(), Ints.toByteArray((int) checksum.getValue()));
    }

    private static Arguments harm(String message, Harm harm) {
        return Arguments.of(message, harm);
    }

    private Path find(String name) throws IOException {
        return files().stream()
                .filter(file -> file.getFileName().toString().matches(name))
                .findFirst()
                .orElseThrow();
    }

    private void edit(String name, String from, String to) throws IOException {
        Files.writeString(find(name), Files.readString(find(name)).replace(from, to));
    }

    private void flip(String name, int at) throws IOException {
        byte[] bytes = Files.readAllBytes(find(name));
        bytes[at] ^= 1;
        Files.write(find(name), bytes);
    }

    private void cut(String name, int length) throws IOException {
        Files.write(find(name), Arrays.copyOf(Files.readAllBytes(find(name)), length));
    }

    private List<Path> files() throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            return files.filter(file -> Files.isRegularFile(file) && !file.endsWith("lock"))
                    .toList();
        }
    }

    private Map<Path, String> contents() throws IOException {
        Map<Path, String> contents = new HashMap<>();
        for (Path file : files()) {
            contents.put(file, HexFormat.of().formatHex(Files.readAllBytes(file)));
        }
        return contents;
    }
}
