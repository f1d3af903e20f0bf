package dev.muster.internal.node.process;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What this process was started with, and the command is to get in its place. The launcher hands over, in variables,
 * what its shell or the JVM changes before any Java code runs.
 */
public final class Inheritance {
    private static final int CLOSE_ON_EXEC = 0x80000;
    private static @Nullable Inheritance noted;

    private final long self = ProcessHandle.current().pid();
    private final Set<Integer> descriptors = new HashSet<>();
    private final long ignoredSignals;

    private Inheritance() {
        for (int descriptor : openDescriptors()) {
            if (isInherited(descriptor)) {
                descriptors.add(descriptor);
            }
        }
        ignoredSignals = readIgnoredSignals();
    }

    /** Call this before the JVM opens any socket or file, which could not be told from an inherited one later. */
    public static void note() {
        get();
    }

    static synchronized Inheritance get() {
        if (noted == null) {
            noted = new Inheritance();
        }
        return noted;
    }

    static List<Integer> openDescriptors() {
        List<Integer> open = new ArrayList<>();
        for (String name : Objects.requireNonNullElse(new File("/proc/self/fd").list(), new String[0])) {
            open.add(Integer.valueOf(name));
        }
        return open;
    }

    Set<Integer> descriptors() {
        return descriptors;
    }

    long ignoredSignals() {
        return ignoredSignals;
    }

    /** The soft limit, which the JVM has raised since. */
    OptionalLong openFiles() {
        String limit = variable("_MUSTER_OPEN_FILES");
        return limit.matches("\\d{1,18}") ? OptionalLong.of(Long.parseLong(limit)) : OptionalLong.empty();
    }

    /** The raw form of the last words of this JVM's command line. */
    List<String> arguments(List<String> decoded) {
        List<String> all = RawText.words(Proc.read(self, "cmdline"));
        List<String> last = all.subList(Math.max(0, all.size() - decoded.size()), all.size());
        boolean same = last.size() == decoded.size();
        for (int i = 0; same && i < last.size(); i++) {
            same = last.get(i).equals(decoded.get(i)) || !isAscii(last.get(i));
        }
        // They differ if Java read them from an argument file.
        return same ? last : decoded.stream().map(RawText::of).toList();
    }

    /** Raw NAME=value words. */
    List<String> environment() {
        String parts = variable("_MUSTER_ENVIRON_PARTS");
        if (!parts.matches("\\d{1,4}")) {
            return RawText.words(Proc.read(self, "environ")).stream()
                    .filter(word -> !word.startsWith("_MUSTER_"))
                    .toList();
        }
        StringBuilder encoded = new StringBuilder();
        for (int part = 0; part < Integer.parseInt(parts); part++) {
            encoded.append(variable("_MUSTER_ENVIRON_" + part));
        }
        return RawText.words(new String(Base64.getDecoder().decode(encoded.toString()), StandardCharsets.ISO_8859_1));
    }

    private long readIgnoredSignals() {
        String handedOver = variable("_MUSTER_IGNORED_SIGNALS");
        if (handedOver.matches("[0-9a-f]{16}")) {
            return Long.parseUnsignedLong(handedOver, 16);
        }
        long ignored = Proc.signals(self, "SigIgn:");
        // The JVM's own QUIT handler hides whether QUIT was ignored. Assume it was if INT is, because a shell makes a
        // background command ignore both.
        return (ignored & Signals.setOf(Signals.INT)) == 0 ? ignored : ignored | Signals.setOf(Signals.QUIT);
    }

    private boolean isInherited(int descriptor) {
        String flags = Proc.value(self, "fdinfo/" + descriptor, "flags:");
        if (flags.isEmpty() || (Long.parseLong(flags, 8) & CLOSE_ON_EXEC) != 0) {
            return false;
        }
        List<String> own =
                new ArrayList<>(List.of(System.getProperty("java.class.path").split(File.pathSeparator, -1)));
        own.add(System.getProperty("java.home") + "/lib/modules");
        for (String file : own) {
            if (isSameFile(Path.of("/proc/self/fd/" + descriptor), Path.of(file))) {
                return false;
            }
        }
        return true;
    }

    private static boolean isSameFile(Path one, Path other) {
        try {
            return Files.isSameFile(one, other);
        } catch (IOException e) {
            return false;
        }
    }

    private static boolean isAscii(String raw) {
        return StandardCharsets.US_ASCII.newEncoder().canEncode(raw);
    }

    private static String variable(String name) {
        return Objects.requireNonNullElse(System.getenv(name), "");
    }
}
