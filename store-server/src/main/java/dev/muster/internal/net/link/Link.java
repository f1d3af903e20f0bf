package dev.muster.internal.net.link;

import io.netty.handler.codec.http.HttpHeaders;

/** The link's fixed facts. It begins as an HTTP request to the admin port, and is upgraded. */
public final class Link {
    public static final String PATH = "/api/v1/link";

    /** The value of the Upgrade header. A released agent offers an older protocol beside it. */
    public static final String PROTOCOL = "muster-link/3";

    /** Each side names its revision of the protocol in this header. Without it, that is the first. */
    public static final String REVISION_HEADER = "muster-revision";

    /** The second has the declarations of agents that hold ports, lifelines, and each kind of {@link Survival}. */
    public static final int REVISION = 2;

    /** A server sends this header if it has room for the link's {@link Frame.Lifeline}. */
    public static final String LIFELINE_HEADER = "muster-lifeline";

    /** How long a server waits for an agent that has probably ended. One that is alive dials again at once. */
    public static final long RETURN_MILLIS = 10_000;

    /** The error of a member that cannot take a link now. Another member may, or this one soon. */
    public static final String NOT_LEADER = "not-leader";

    /** A server speaks on a link that survives outages about this often, if only to show that it is there. */
    public static final long HEARTBEAT_MILLIS = 1000;

    public static final int MOST_DATA_BYTES = 64 * 1024;
    public static final int MOST_FRAME_BYTES = 256 * 1024;

    /** For a host, an address or any other name. */
    public static final int MOST_NAME_CHARS = 300;

    public static final int MOST_ERROR_CHARS = 1000;

    private Link() {}

    /** Whether the other side knows all that this one may say. */
    public static boolean isCurrent(HttpHeaders headers) {
        return headers.getInt(REVISION_HEADER, 1) >= REVISION;
    }
}
