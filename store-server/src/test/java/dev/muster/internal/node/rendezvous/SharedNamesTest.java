package dev.muster.internal.node.rendezvous;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.node.common.Endpoint;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SharedNamesTest {
    @ParameterizedTest
    @CsvSource({
        "master, master.team-a:29500",
        "train-0.train, train-0.train.team-a:29500",
        "master.team-a, master.team-a:29500",
        "master.team-b.svc, master.team-b.svc:29500",
        "10.0.0.5, 10.0.0.5:29500",
        "fd00::5, [fd00::5]:29500",
        "localhost, localhost:29500"
    })
    void underKubernetesAShortNameGainsItsNamespace(String host, String name) {
        SharedNames names =
                new SharedNames("nameserver 10.96.0.10\nsearch team-a.svc.cluster.local svc.cluster.local\n");
        assertThat(names.of(new Endpoint(host, 29500))).isEqualTo(name);
    }
}
