package dev.muster.internal.net.link;

import dev.muster.internal.core.text.Text;
import io.netty.buffer.ByteBuf;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Text, words and lists, as the fields of a frame. */
final class FieldFormat {
    private FieldFormat() {}

    static ByteBuf texts(ByteBuf out, String... texts) {
        for (String text : texts) {
            byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
            out.writeInt(bytes.length).writeBytes(bytes);
        }
        return out;
    }

    static String cutName(String name) {
        return Text.cut(name, Link.MOST_NAME_CHARS);
    }

    static String cutError(String error) {
        return Text.cut(error, Link.MOST_ERROR_CHARS);
    }

    static String name(ByteBuf in) {
        return text(in, Link.MOST_NAME_CHARS);
    }

    static String error(ByteBuf in) {
        return text(in, Link.MOST_ERROR_CHARS);
    }

    static String text(ByteBuf in, int mostChars) {
        String text = in.readCharSequence(
                        Objects.checkIndex(in.readInt(), in.readableBytes() + 1), StandardCharsets.UTF_8)
                .toString();
        if (text.length() > mostChars) {
            throw new IllegalArgumentException(
                    "a field had " + text.length() + " characters; the limit is " + mostChars);
        }
        return text;
    }

    static <E extends Enum<E>> E word(ByteBuf in, Class<E> kind) {
        String word = name(in);
        try {
            return Enum.valueOf(kind, word);
        } catch (IllegalArgumentException unknown) {
            throw new IllegalArgumentException(
                    "a frame had an unknown word for its "
                            + kind.getSimpleName().toLowerCase(Locale.ROOT),
                    unknown);
        }
    }

    static <T> void each(ByteBuf out, Collection<T> items, Consumer<T> write) {
        out.writeInt(items.size());
        items.forEach(write);
    }

    static <T> List<T> list(ByteBuf in, int most, Supplier<T> read) {
        int size = in.readInt();
        if (size < 0 || size > most) {
            throw new IllegalArgumentException("a list had " + size + " items; the limit is " + most);
        }
        return Stream.generate(read).limit(size).toList();
    }
}
