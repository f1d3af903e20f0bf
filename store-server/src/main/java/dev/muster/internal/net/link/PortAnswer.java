package dev.muster.internal.net.link;

import static dev.muster.internal.net.link.FieldFormat.cutName;
import static dev.muster.internal.net.link.FieldFormat.each;
import static dev.muster.internal.net.link.FieldFormat.list;
import static dev.muster.internal.net.link.FieldFormat.name;
import static dev.muster.internal.net.link.FieldFormat.texts;

import dev.muster.internal.core.declared.Declaration.Address;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a {@link PortProbe} finds. docs/internals/link.md has the bytes. */
public sealed interface PortAnswer {
    int MOST_BYTES = 32 * 1024;
    int MOST_ROUTES = 16;

    /** Nobody listens, or whoever does is no store. */
    record Nobody() implements PortAnswer {}

    record PyTorch() implements PortAnswer {}

    /** A Muster server's store, such as a sidecar's. */
    record Server(int adminPort, String store) implements PortAnswer {}

    /** The agent that asked holds the port itself, under an address that it did not know for its own. */
    record Yourself() implements PortAnswer {}

    /**
     * An agent holds the port, and says where the rendezvous is kept.
     *
     * @param isNamed whether its job's name was given with {@code --job}
     * @param isGuarded whether it serves nobody, as its server asks for a credential
     */
    record Referral(Keeper keeper, String job, Address address, boolean isNamed, boolean isGuarded)
            implements PortAnswer {}

    /**
     * An agent or a server that keeps a job's keys.
     *
     * @param agent the id of the agent's command, or empty for a server
     * @param host the agent's host
     * @param page the agent's admin port, as HOST:PORT on its own host
     * @param routes where to open a link, as HOST:PORT; none if on the port that was probed
     */
    record Keeper(String agent, String host, String page, List<String> routes) {}

    /** As the reply to a check: a zero for a key that is present, and then Muster's own length and fields. */
    default byte[] toBytes() {
        ByteBuf out = Unpooled.buffer().writeByte(0).writeInt(0);
        if (this instanceof Server server) {
            texts(texts(out, "server").writeInt(server.adminPort), server.store);
        } else if (this instanceof Referral referral) {
            Keeper keeper = referral.keeper;
            texts(out, "referral", keeper.agent, cutName(keeper.host), keeper.page);
            each(out, keeper.routes.stream().limit(MOST_ROUTES).toList(), route -> texts(out, cutName(route)));
            texts(out, referral.job, cutName(referral.address.endpoint()), cutName(referral.address.scope()));
            out.writeBoolean(referral.isNamed).writeBoolean(referral.isGuarded);
        } else {
            texts(out, this instanceof Yourself ? "yourself" : "nobody");
        }
        return ByteBufUtil.getBytes(out.setInt(1, out.readableBytes() - 1 - Integer.BYTES));
    }

    /** Null while more is to come. It consumes nothing. */
    static @Nullable PortAnswer read(ByteBuf received) {
        ByteBuf in = received.duplicate();
        if (!in.isReadable()) {
            return null;
        }
        int status = in.readByte();
        if (status != 0) {
            return status == 1 && !in.isReadable() ? new PyTorch() : new Nobody();
        } else if (in.readableBytes() < Integer.BYTES) {
            return null;
        }
        long length = in.readUnsignedInt();
        if (length > MOST_BYTES) {
            return new Nobody();
        }
        try {
            return in.readableBytes() < length ? null : readFields(in);
        } catch (IndexOutOfBoundsException | IllegalArgumentException notMuster) {
            return new Nobody();
        }
    }

    private static PortAnswer readFields(ByteBuf in) {
        return switch (name(in)) {
            case "server" -> new Server(in.readInt(), name(in));
            case "yourself" -> new Yourself();
            case "referral" ->
                new Referral(
                        new Keeper(name(in), name(in), name(in), list(in, MOST_ROUTES, () -> name(in))),
                        name(in),
                        new Address(name(in), name(in)),
                        in.readBoolean(),
                        in.readBoolean());
            default -> new Nobody();
        };
    }
}
