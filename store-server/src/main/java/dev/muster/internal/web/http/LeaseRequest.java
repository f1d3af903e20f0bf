package dev.muster.internal.web.http;

import static dev.muster.internal.web.http.ApiException.badRequest;
import static dev.muster.internal.web.http.ApiException.quote;

import io.netty.util.NetUtil;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.json.JsonMapper;

/** What a PUT of a store asks for, in its query or in its JSON body. */
record LeaseRequest(@Nullable Integer worldSize) {
    private static final String WORLD_SIZE = "worldSize";
    private static final String EXAMPLE = "{\"worldSize\": 8}";

    static LeaseRequest of(Call call) throws ApiException {
        call.allowParameters("format", WORLD_SIZE);
        String format = call.parameter("format");
        if (format != null && !format.equals("json") && !format.equals("shell")) {
            throw badRequest("format must be json or shell, not " + quote(format) + ".");
        }
        Integer inQuery = call.number(WORLD_SIZE, 1, Integer.MAX_VALUE);
        Integer inBody = call.body().isBlank() ? null : parse(call.body());
        if (inQuery != null && inBody != null && !inQuery.equals(inBody)) {
            throw badRequest("worldSize is " + inQuery + " in the query but " + inBody + " in the body.");
        }
        return new LeaseRequest(inQuery == null ? inBody : inQuery);
    }

    /** The host at which the caller's workers find their store. */
    static String host(Call call, @Nullable InetAddress storeBind) {
        InetAddress reached = call.local().getAddress();
        if (storeBind != null && !storeBind.isAnyLocalAddress() && !storeBind.equals(reached)) {
            return NetUtil.toAddressString(storeBind);
        }
        // The name by which the caller reached the admin port reaches the store's too, even through a Service.
        return call.hostName().matches("[a-z0-9._:-]{1,253}") ? call.hostName() : NetUtil.toAddressString(reached);
    }

    private static @Nullable Integer parse(String body) throws ApiException {
        try (JsonParser json = JsonMapper.shared().createParser(body)) {
            if (json.nextToken() != JsonToken.START_OBJECT) {
                throw badRequest("The body must be a JSON object, such as " + EXAMPLE + ".");
            }
            Integer worldSize = null;
            boolean seen = false;
            for (String name = json.nextName(); name != null; name = json.nextName()) {
                if (!name.equals(WORLD_SIZE)) {
                    throw badRequest("Unknown field " + quote(name) + ". The only field is worldSize.");
                } else if (seen) {
                    throw badRequest("worldSize is given more than once.");
                }
                seen = true;
                if (json.nextToken() != JsonToken.VALUE_NULL) {
                    // Templates often write "8" or 8.0, which can mean nothing else. 8.000 could be eight thousand.
                    String digits = json.getString().replaceFirst("\\.0$", "");
                    worldSize = Call.wholeNumber(WORLD_SIZE, digits, 1, Integer.MAX_VALUE);
                }
            }
            if (json.nextToken() != null) {
                throw badRequest("The body goes on after its JSON object.");
            }
            return worldSize;
        } catch (JacksonException e) {
            String where = e.getLocation() == null
                    ? ""
                    : " at line " + e.getLocation().getLineNr() + ", column "
                            + e.getLocation().getColumnNr();
            throw badRequest("The body is not valid JSON" + where + ". It should look like " + EXAMPLE + ".");
        }
    }
}
