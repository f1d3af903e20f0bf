package dev.muster.internal.cli.client;

import dev.muster.internal.net.access.Token;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "reset",
        description = "Close every run of a store and drop its launcher and application keys.",
        footer = "Exit status: 0 done; 1 refused; 3 the server cannot be reached.")
public final class ResetCommand extends ClientCommand {
    @Parameters(arity = "0..1", paramLabel = "STORE", description = "A lease's name. Default: the store on --port.")
    String store = "default";

    @Option(
            names = "--admin-token-file",
            paramLabel = "FILE",
            description = "The server's token. Needed from any host but the server's own.")
    @Nullable
    Path tokenFile;

    @Override
    protected int run(AdminClient admin) throws ClientException {
        Token token = readToken(tokenFile);
        String answer = admin.post("/api/v1/stores/" + AdminClient.encode(store) + "/reset", token)
                .toString();
        out().println(json ? answer : "Store " + store + " at " + admin.server() + " was reset.");
        return FINE;
    }

    static @Nullable Token readToken(@Nullable Path tokenFile) throws ClientException {
        try {
            return tokenFile == null ? null : Token.read(tokenFile);
        } catch (IOException e) {
            throw new ClientException(USAGE, String.valueOf(e.getMessage()));
        }
    }
}
