package dev.muster.internal.core.runs;

import dev.muster.internal.core.state.StateReader;
import dev.muster.internal.core.state.StateWriter;

/** Something seen at a launch that no later look at the store would show, as its processes may be gone in a moment. */
public sealed interface Mistake {
    long atMillis();

    void writeTo(StateWriter out);

    /** An agent closed a c10d rendezvous before its workers had finished, while so many others were in it. */
    record ClosedRendezvous(String id, Worker closer, int others, long atMillis) implements Mistake {
        /** Mistakes are not charged to the budget, so ids are cut to this length, which is more than is ever shown. */
        private static final int LONGEST_ID = 300;

        public ClosedRendezvous {
            id = shortened(id);
        }

        static String shortened(String id) {
            return id.substring(0, Math.min(id.length(), LONGEST_ID));
        }

        @Override
        public void writeTo(StateWriter out) {
            closer.writeTo(out.text("closed").text(id));
            out.number(others).number(atMillis);
        }
    }

    /** Two workers of a run took the same place in one subgroup. */
    record SharedSubgroup(long run, String subgroup, Worker first, Worker second, long atMillis) implements Mistake {
        @Override
        public void writeTo(StateWriter out) {
            first.writeTo(out.text("subgroup").number(run).text(subgroup));
            second.writeTo(out);
            out.number(atMillis);
        }
    }

    /** A gloo rank published a loopback address, and a peer in its group came from another address than it did. */
    record LoopbackAddress(long run, Worker publisher, Worker peer, long atMillis) implements Mistake {
        @Override
        public void writeTo(StateWriter out) {
            publisher.writeTo(out.text("loopback").number(run));
            peer.writeTo(out);
            out.number(atMillis);
        }
    }

    /** Other processes formed a group at the address of one that had only just formed, and had lost nobody. */
    record TwinGroups(long older, long newer, Worker ofOlder, Worker ofNewer, long atMillis) implements Mistake {
        /** The nodes of one launch start about this close together. */
        public static final long TOGETHER_MILLIS = 60_000;

        @Override
        public void writeTo(StateWriter out) {
            ofOlder.writeTo(out.text("twins").number(older).number(newer));
            ofNewer.writeTo(out);
            out.number(atMillis);
        }
    }

    static Mistake read(StateReader in) {
        String kind = in.text();
        return switch (kind) {
            case "closed" -> new ClosedRendezvous(in.text(), Worker.read(in), in.integer(), in.number());
            case "subgroup" ->
                new SharedSubgroup(in.number(), in.text(), Worker.read(in), Worker.read(in), in.number());
            case "loopback" -> new LoopbackAddress(in.number(), Worker.read(in), Worker.read(in), in.number());
            case "twins" -> new TwinGroups(in.number(), in.number(), Worker.read(in), Worker.read(in), in.number());
            default -> throw new IllegalArgumentException("no mistake is called " + kind);
        };
    }
}
