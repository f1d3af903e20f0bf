package dev.muster.internal.host.replica;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;
import dev.muster.internal.net.link.Frame;
import dev.muster.internal.net.link.FrameCodec;
import dev.muster.protocol.Blob;
import dev.muster.protocol.Encoder;
import dev.muster.protocol.Reply;

/** Something that an agent is owed. Every member keeps it until the agent has had it. */
sealed interface Output {
    long number();

    record Message(long number, Frame frame) implements Output {}

    /** It holds the store's own values, not copies. */
    record Answer(long number, int stream, Reply reply) implements Output {}

    /** What members compare. It leaves out wording, which may change between releases, and values, which are slow to hash. */
    default long digest() {
        if (this instanceof Answer answer) {
            Reply reply = answer.reply;
            long content = reply instanceof Reply.Count count
                    ? count.value()
                    : reply instanceof Reply.Status status ? status.name().hashCode() : Encoder.size(reply);
            return 31 * content + answer.stream;
        }
        return ((Message) this).frame instanceof Frame.Close close ? -close.stream() : 0;
    }

    default void writeTo(StateWriter out) {
        out.number(number()).flag(this instanceof Answer);
        if (this instanceof Answer answer) {
            write(answer.reply, out.number(answer.stream));
        } else {
            out.bytes(FrameCodec.toBytes(((Message) this).frame));
        }
    }

    static Output read(StateReader in) {
        long number = in.number();
        return in.flag()
                ? new Answer(number, in.integer(), readReply(in))
                : new Message(number, FrameCodec.fromBytes(in.bytes()));
    }

    private static void write(Reply reply, StateWriter out) {
        if (reply instanceof Reply.Status status) {
            out.text(status.name());
        } else if (reply instanceof Reply.Pong pong) {
            out.text("PONG").number(pong.nonce());
        } else if (reply instanceof Reply.Count count) {
            out.text("COUNT").number(count.value());
        } else if (reply instanceof Reply.Value value) {
            out.text("VALUE").bytes(value.value().toByteArray());
        } else if (reply instanceof Reply.Values values) {
            out.text("VALUES").each(values.values(), value -> out.bytes(value.toByteArray()));
        } else if (reply instanceof Reply.Keys keys) {
            out.text("KEYS").each(keys.keys(), out::text);
        } else {
            Reply.Popped popped = (Reply.Popped) reply;
            out.text("POPPED").number(popped.lengthBefore()).bytes(popped.item().toByteArray());
        }
    }

    private static Reply readReply(StateReader in) {
        String kind = in.text();
        return switch (kind) {
            case "PONG" -> new Reply.Pong(in.integer());
            case "COUNT" -> new Reply.Count(in.number());
            case "VALUE" -> new Reply.Value(Blob.of(in.bytes()));
            case "VALUES" -> new Reply.Values(in.list(() -> Blob.of(in.bytes())));
            case "KEYS" -> new Reply.Keys(in.list(in::text));
            case "POPPED" -> new Reply.Popped(in.number(), Blob.of(in.bytes()));
            default -> Reply.Status.valueOf(kind);
        };
    }
}
