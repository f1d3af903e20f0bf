package dev.muster.internal.core.torch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.muster.internal.core.torch.KeyShape.Kind;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The names that PyTorch's releases give their keys. */
class KeyClassifierTest {
    private record Speaker(boolean isBefore22, String lastGlooHostKey) implements KeyClassifier.Speaker {}

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        old | //worker/0/0/rank_1                                | GLOO_HOST       | true  | ''
        old | //worker/0/0/1                                     | GLOO_ADDRESS    | true  | ''
        old | //worker/1/0/rank_1                                | GLOO_HOST       | false | ''
        old | /1/0/1                                             | APPLICATION     | false | ''
        old | /0/1                                               | DEFAULT_STORE   | false | ''
        old | /default_pg/pg_wrapper:0/0/rank_1                  | GLOO_HOST       | true  | ''
        old | /default_pg/0/NCCLABORTEDCOMM:2a0f                 | FAILURE_SIGNAL  | false | ''
        old | /default_pg/0//cuda//NCCLABORTEDCOMM:2a0f          | FAILURE_SIGNAL  | false | ''
        old | /default_pg/0//cuda//SEQ_NUM_STORE_KEY             | APPLICATION     | false | ''
        new | /default_pg/0//cuda//remote_error:0                | FAILURE_SIGNAL  | false | ''
        new | /default_pg/0//cuda//pg_wrapper:0/0/1              | GLOO_ADDRESS    | true  | ''
        new | /default_pg/0//cuda//nccl_storekey_0               | GROUP_ID        | true  | ''
        new | /default_pg/0//npu//0                              | GROUP_ID        | true  | ''
        new | /default_pg/0//quantum//handshake                  | BACKEND         | false | ''
        new | /experiments/1//cuda//memory                       | APPLICATION     | false | ''
        new | /logs/torchelastic/path                            | APPLICATION     | false | ''
        old | //worker/store_based_barrier_key:1                 | BARRIER         | true  | ''
        old | /store_based_barrier_key:2                         | BARRIER         | false | ''
        old | //worker/attempt_0/default_pg/0/0/1                | GLOO_ADDRESS    | true  | ''
        old | //worker/attempt_0/default_pg/0//cpu//0/rank_1     | GLOO_HOST       | true  | ''
        old | /shards/0/0/1                                      | APPLICATION     | false | ''
        new | //worker/attempt_2/default_pg/0//1//cpu//0/1       | GLOO_ADDRESS    | false | ''
        new | /default_pg/0//cpu//0/1                            | GLOO_ADDRESS    | true  | ''
        new | /0//cpu//0/1                                       | GLOO_ADDRESS    | true  | ''
        new | /0/0/1                                             | APPLICATION     | false | ''
        new | /default_pg/store_based_barrier_key:0              | BARRIER         | true  | ''
        new | /default_pg/store_based_barrier_key:0:last_worker  | BARRIER_PASSED  | true  | ''
        new | /default_pg/0//store_based_barrier_key:1           | BARRIER         | false | ''
        new | /default_pg/0//cuda//0                             | GROUP_ID        | true  | ''
        new | /default_pg/0//xpu//0                              | GROUP_ID        | true  | ''
        new | /default_pg/0//cuda//2:3                           | PAIR_ID         | false | ''
        new | /default_pg/0//cuda//UniqueNCCLID:1                | GROUP_ID        | true  | ''
        new | /default_pg/0//cuda//NCCL_3_trace_start            | BACKEND         | false | ''
        new | /default_pg/0//my_key                              | DEFAULT_STORE   | false | ''
        new | /exception_dump                                    | FAILURE_SIGNAL  | false | ''
        new | /timeout_dump                                      | FAILURE_SIGNAL  | false | ''
        new | /AsyncCheckpointProcess//0//cpu//0/1               | GLOO_ADDRESS    | true  | AsyncCheckpointProcess//
        new | /rpc_prefix_0/0/1                                  | RPC             | false | ''
        new | /torch.rendezvous.a.b                              | LAUNCHER        | false | /torch.rendezvous.a.b
        new | /torch.rendezvous.a.b.3/MASTER_PORT                | WORKERS_PORT    | false | /torch.rendezvous.a.b
        new | /torch.rendezvous.a.3/torchelastic/role_info/1     | ROLE_INFO       | false | /torch.rendezvous.a
        old | /none/torchelastic/role_info0                      | ROLE_INFO       | false | /none
        new | init/                                              | WORKER_COUNT    | false | ''
        """)
    void isRecognised(String release, String key, Kind kind, boolean world, String scope) {
        KeyShape shape = new KeyClassifier(List.of())
                .shapeOf(
                        key,
                        new Speaker(
                                release.equals("old"),
                                key.contains("worker") ? key.replaceAll("/1$", "/rank_1") : null));
        assertThat(List.of(shape.kind(), shape.isWorld(), shape.prefix())).containsExactly(kind, world, scope);
    }

    @Test
    void noKeyMadeOfTheseWordsThrows() {
        String[] words = {
            "/",
            "//",
            "0",
            "worker",
            "attempt_",
            "default_pg",
            "cpu",
            "cuda",
            "rank_",
            ":",
            ".",
            "store_based_barrier_key:",
            ":last_worker",
            "torch.rendezvous.",
            "torchelastic",
            "role_info"
        };
        KeyClassifier shapes = new KeyClassifier(List.of("0"));
        Random chance = new Random(1);
        Set<Kind> seen = EnumSet.noneOf(Kind.class);
        for (int i = 0; i < 300_000; i++) {
            StringBuilder key = new StringBuilder("/");
            chance.ints(chance.nextInt(9), 0, words.length).forEach(word -> key.append(words[word]));
            seen.add(shapes.shapeOf(key.toString(), new Speaker(i % 2 == 0, "/0/0/rank_0"))
                    .kind());
        }
        assertThat(seen).contains(Kind.BARRIER, Kind.BARRIER_PASSED, Kind.LAUNCHER, Kind.DEFAULT_STORE, Kind.KEPT);
    }
}
