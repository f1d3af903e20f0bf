package dev.muster.internal.link;

import java.util.List;

/** The link's fixed facts. It begins as an HTTP request to the admin port, and is upgraded. */
public final class Link {
    public static final String PATH = "/api/v1/link";

    /** An agent offers each version that it speaks in its Upgrade header, and the server names the one it picks. */
    public static final String PROTOCOL = "muster-link/2";

    /** It can be resumed. Only a server with a data folder picks it. */
    public static final String RESUMABLE_PROTOCOL = "muster-link/3";

    /** A server sends it with its upgrade if it knows the declarations of an agent that holds ports. */
    public static final String HELD_PORTS_HEADER = "muster-held-ports";

    /** The error of a member that cannot take a resumable link now. Another member may, or this one soon. */
    public static final String NOT_LEADER = "not-leader";

    /** A server speaks on a resumable link about this often, if only to show that it is there. */
    public static final long HEARTBEAT_MILLIS = 1000;

    /** It has no positions, and no groups on a store of their own. */
    public static final String FIRST_PROTOCOL = "muster-link/1";

    /** Newest first. */
    public static final List<String> PROTOCOLS = List.of(PROTOCOL, FIRST_PROTOCOL);

    /** How many bytes of one stream may be on their way in each direction. */
    public static final int WINDOW_BYTES = 256 * 1024;

    public static final int MOST_DATA_BYTES = 64 * 1024;
    public static final int MOST_FRAME_BYTES = 256 * 1024;

    /** For a host, an address or any other name. */
    public static final int MOST_NAME_CHARS = 300;

    public static final int MOST_ERROR_CHARS = 1000;

    private Link() {}

    /** Cuts text to a limit of the protocol's. */
    public static String cut(String text, int mostChars) {
        return text.length() <= mostChars ? text : text.substring(0, mostChars - 3) + "...";
    }
}
