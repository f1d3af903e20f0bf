package dev.muster.internal.cli.env;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.ServerAddress;
import dev.muster.internal.cli.env.Recipe.Placement;
import dev.muster.internal.cli.env.Recipe.Stack;
import dev.muster.internal.net.transport.LocalAddresses;
import dev.muster.internal.web.http.AdminSettings;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;
import tools.jackson.databind.node.ObjectNode;

@Command(
        name = "env",
        description = {
            "Print the variables that point a job at a server.",
            "",
            "  eval \"$(muster env --for torchrun)\""
        },
        footer = {"Exit status: 0 printed; 1 no such lease; 2 wrong usage; 3 the server cannot be reached."})
public final class EnvCommand extends ClientCommand {
    private static final int DEFAULT_STORE_PORT = 29500;

    @Option(
            names = "--for",
            paramLabel = "LAUNCHER",
            converter = StackName.class,
            description = "Your launcher: one of ${COMPLETION-CANDIDATES}. Default: env.")
    Stack stack = Stack.ENV;

    @Option(
            names = "--placement",
            paramLabel = "beside|remote",
            description = "Whether rank 0 is on the server's own host or pod. Default: beside if this command is.")
    @Nullable
    Placement placement;

    @Option(names = "--store", paramLabel = "NAME", description = "A lease's name. Default: the server's --port.")
    @Nullable
    String store;

    @Option(
            names = "--master",
            paramLabel = "HOST:PORT",
            description = "The server's address and --port, as workers reach them. The server is then not asked.")
    @Nullable
    String master;

    /** Picocli's own message would list the constants' Java names. */
    static final class StackName implements ITypeConverter<Stack> {
        @Override
        public Stack convert(String text) {
            return Stream.of(Stack.values())
                    .filter(stack -> stack.toString().equalsIgnoreCase(text.strip()))
                    .findFirst()
                    .orElseThrow(() ->
                            new TypeConversionException("'" + text + "' is not one of " + List.of(Stack.values())));
        }
    }

    @Override
    protected int run(AdminClient admin) throws ClientException {
        ServerAddress address;
        try {
            address = master == null ? ask(admin) : given(master);
        } catch (ClientException e) {
            failTheEval();
            throw e;
        }
        Placement chosen = placement != null ? placement : placementOf(address.host());
        Recipe recipe = Recipe.of(stack, chosen, address);
        if (master == null && admin.server().port() != AdminSettings.USUAL_PORT) {
            recipe = recipe.setting(
                    "MUSTER_ADMIN_PORT", Integer.toString(admin.server().port()));
        }
        if (address.host().matches("localhost|127\\.[0-9.]+|::1")) {
            recipe = recipe.noting("Only this host reaches that address. For more, name this one in --server.");
        }
        if (json) {
            out().println(asJson(recipe, chosen));
        } else {
            out().println("# muster env --for " + stack + " --placement " + chosen);
            recipe.shellLines().forEach(out()::println);
        }
        return FINE;
    }

    /**
     * Prints {@code false}, so that the caller's eval fails. An eval of nothing succeeds, and the job would then start
     * without Muster.
     */
    public void failTheEval() {
        if (!json) {
            out().println("false");
            out().flush();
        }
    }

    private ServerAddress ask(AdminClient admin) throws ClientException {
        String path = "/api/v1/stores/" + AdminClient.encode(store == null ? "default" : store) + "?limit=0";
        try {
            int port = admin.get(path).path("port").asInt();
            if (port == 0) {
                throw new ClientException(TROUBLE, "That job runs under `muster run`, and has no port on the server.");
            }
            return new ServerAddress(admin.server().host(), port);
        } catch (ClientException e) {
            if (e.exitStatus() != UNREACHABLE) {
                throw e;
            }
            throw new ClientException(
                    UNREACHABLE, e.explanation() + " With no server running, give --master HOST:PORT instead.");
        }
    }

    private ServerAddress given(String text) throws ClientException {
        ServerAddress address = ServerAddress.parse(text, DEFAULT_STORE_PORT);
        if (address == null) {
            throw new ClientException(
                    USAGE, "--master must be HOST:PORT, such as 10.0.0.5:29500, not \"" + text + "\".");
        } else if (store != null) {
            throw new ClientException(USAGE, "--store asks the server for the port, so it cannot go with --master.");
        }
        return address;
    }

    private static Placement placementOf(String host) {
        try {
            return LocalAddresses.contains(InetAddress.getByName(host)) ? Placement.BESIDE : Placement.REMOTE;
        } catch (UnknownHostException notThisHost) {
            return Placement.REMOTE;
        }
    }

    private ObjectNode asJson(Recipe recipe, Placement chosen) {
        ObjectNode root = JsonText.object().put("stack", stack.toString()).put("placement", chosen.toString());
        recipe.environment().forEach(root.putObject("environment")::put);
        putList(root, "serverFlags", recipe.serverFlags());
        putList(root, "notes", recipe.notes());
        return root.put("command", recipe.command());
    }

    private static void putList(ObjectNode parent, String name, List<String> items) {
        items.forEach(parent.putArray(name)::add);
    }
}
