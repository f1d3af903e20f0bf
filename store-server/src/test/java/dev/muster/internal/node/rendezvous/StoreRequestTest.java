package dev.muster.internal.node.rendezvous;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.declared.Declaration.Expectation;
import dev.muster.internal.core.declared.Declaration.Hosting;
import dev.muster.internal.core.declared.Declaration.Role;
import dev.muster.internal.node.common.JsonFields;
import org.junit.jupiter.api.Test;

class StoreRequestTest {
    private static final String SLURM = "size=4 SLURM_NTASKS=4 ";

    @Test
    void torchrunsWordCountsAboveSlurms() {
        assertThat(request(
                                SLURM
                                        + "SLURM_PROCID=1 TORCHELASTIC_RUN_ID=a RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2")
                        .expectation(false))
                .isEqualTo(new Expectation("torchrun", 3, 4, 2, 2));
    }

    @Test
    void slurmsWordCountsAboveARankThatTheScriptExported() {
        assertThat(request(SLURM + "SLURM_PROCID=3 RANK=1 WORLD_SIZE=4").expectation(false))
                .isEqualTo(new Expectation("Slurm", 3, 4, 0, 0));
    }

    @Test
    void slurmExpectsNothingOfRanksThatATaskOrBatchScriptStarts() {
        assertThat(request(SLURM + "SLURM_PROCID=0").expectation(false)).isEqualTo(Expectation.NONE);
        assertThat(request("size=8 SLURM_NTASKS=2 SLURM_PROCID=1").expectation(false))
                .isEqualTo(Expectation.NONE);
    }

    @Test
    void aTaskThatTakesItsNodeForTheWorldContradictsSlurm() {
        StoreRequest request = request("size=2 SLURM_NTASKS=4 SLURM_PROCID=3");

        assertThat(request.expectation(true)).isEqualTo(new Expectation("Slurm", 3, 4, 0, 0));
        assertThat(request.expectation(false)).isEqualTo(Expectation.NONE);
    }

    @Test
    void aBareRendezvousIsARankOnlyIfItHasOne() {
        assertThat(request("role=rank_or_client rank=1 size=2").role()).isEqualTo(Role.RANK);
        assertThat(request("role=rank_or_client rank=1 size=-1").role()).isEqualTo(Role.CLIENT);
    }

    @Test
    void aClientWaitsForAHostUnlessOneIsPromised() {
        assertThat(request("rank=0 is_master=true").hosting()).isEqualTo(Hosting.HOSTS);
        assertThat(request("rank=1").hosting()).isEqualTo(Hosting.NEEDS_HOST);
        assertThat(request("rank=1 TORCHELASTIC_USE_AGENT_STORE=True").hosting())
                .isEqualTo(Hosting.HOSTED_ELSEWHERE);
    }

    @Test
    void fieldsAreTheTopLevelOnes() {
        JsonFields fields =
                JsonFields.parse("{\"rank\":\" 3\",\"error\":null,\"pids\":[7,8],\"workers\":[{\"rank\":9}]}");

        assertThat(fields.list("rank")).hasSize(1);
        assertThat(fields.number("rank")).isEqualTo(3);
        assertThat(fields.has("error")).isFalse();
        assertThat(fields.list("pids")).containsExactly("7", "8");
    }

    private static StoreRequest request(String words) {
        return Requests.at("localhost", words);
    }
}
