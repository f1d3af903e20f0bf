package dev.muster.internal.cli.client;

import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "reset",
        description = {
            "Give a job on a server a fresh start. It closes the job's runs, and drops the keys of its launcher and of your own code.",
            "",
            "  muster reset"
        },
        footer = {"Exit status: 0 done; 1 refused; 3 the server cannot be reached."})
public final class ResetCommand extends ClientCommand {
    @Parameters(
            arity = "0..1",
            paramLabel = "JOB",
            description = "A job's or a lease's name. Default: the job on --port.")
    String store = "default";

    @Override
    protected int run(AdminClient admin) throws ClientException {
        String answer = admin.post("/api/v1/stores/" + AdminClient.encode(store) + "/reset")
                .toString();
        out().println(json ? answer : "Job " + store + " at " + admin.server() + " was reset.");
        return FINE;
    }
}
