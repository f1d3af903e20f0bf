package dev.muster.internal.cli.client;

import dev.muster.internal.core.text.Text;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** The client subcommands read answers as trees, so that they pass on the fields of any release's server. */
public final class JsonText {
    private JsonText() {}

    public static JsonNode parse(String text) {
        return JsonMapper.shared().readTree(text);
    }

    public static JsonNode of(Record answer) {
        return JsonMapper.shared().valueToTree(answer);
    }

    public static ObjectNode object() {
        return JsonNodeFactory.instance.objectNode();
    }

    /** The same shape as the API's errors. */
    public static String error(ClientException failure) {
        String code = switch (failure.exitStatus()) {
            case ClientCommand.USAGE -> "usage";
            case ClientCommand.UNREACHABLE -> "unreachable";
            default -> "refused";
        };
        return object().put("error", code).put("message", failure.explanation()).toString();
    }

    /** A field, safe for a terminal whatever the server sent; empty if it is null or absent. */
    public static String text(JsonNode parent, String field) {
        JsonNode value = parent.path(field);
        return value.isValueNode() && !value.isNull() ? Text.printable(value.asString()) : "";
    }
}
