package dev.muster.internal.cli.client;

import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "reset",
        description = "Close every run of a store and drop its launcher and application keys.",
        footer = "Exit status: 0 done; 1 refused; 3 the server cannot be reached.")
public final class ResetCommand extends ClientCommand {
    @Parameters(arity = "0..1", paramLabel = "STORE", description = "A lease's name. Default: the store on --port.")
    String store = "default";

    @Override
    protected int run(AdminClient admin) throws ClientException {
        String answer = admin.post("/api/v1/stores/" + AdminClient.encode(store) + "/reset")
                .toString();
        out().println(json ? answer : "Store " + store + " at " + admin.server() + " was reset.");
        return FINE;
    }
}
