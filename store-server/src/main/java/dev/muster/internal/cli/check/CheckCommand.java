package dev.muster.internal.cli.check;

import dev.muster.internal.cli.client.AdminClient;
import dev.muster.internal.cli.client.ClientCommand;
import dev.muster.internal.cli.client.ClientException;
import dev.muster.internal.cli.client.JsonText;
import dev.muster.internal.cli.client.Table;
import dev.muster.internal.core.text.Text;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

@Command(
        name = "check",
        description = {
            "Test that a worker here can reach the server. Run it on a worker's host, with the job's variables.",
            "",
            "  muster check"
        },
        footer = {"Exit status: 0 no check failed; 1 one did."})
public final class CheckCommand extends ClientCommand {
    @Option(names = "--timeout", paramLabel = "DURATION", description = "How long each step may take. Default: 5s.")
    Duration timeout = Duration.ofSeconds(5);

    @Override
    protected int run(AdminClient admin) throws ClientException, InterruptedException {
        if (timeout.toMillis() <= 0) {
            throw new ClientException(USAGE, "--timeout must be at least 1ms.");
        }
        List<Check> checks = new Preflight(admin, System.getenv(), timeout).run();
        boolean passed = checks.stream().noneMatch(check -> check.result() == Check.Result.FAIL);
        if (json) {
            ObjectNode result = JsonText.object().put("passed", passed);
            ArrayNode list = result.putArray("checks");
            checks.forEach(check -> list.addObject()
                    .put("name", check.name())
                    .put("result", check.result().name().toLowerCase(Locale.ROOT))
                    .put("message", Text.printable(check.message())));
            out().println(result.toPrettyString());
        } else {
            Table.format(checks.stream()
                            .map(check -> List.of(check.result().name(), check.name(), Text.printable(check.message())))
                            .toList())
                    .forEach(out()::println);
        }
        return passed ? FINE : TROUBLE;
    }
}
