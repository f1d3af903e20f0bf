package dev.muster.internal.web.http;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.muster.internal.net.access.Token;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The token file and the lease request, as people write them. */
class TypedInputTest {
    @TempDir
    Path folder;

    private Token token(byte[] content) throws IOException {
        return Token.read(Files.write(folder.resolve("token"), content));
    }

    private static Integer worldSize(String query, String body) throws ApiException {
        return LeaseRequest.of(Calls.of("127.0.0.1", "PUT /x" + query, body.getBytes(UTF_8)))
                .worldSize();
    }

    @Test
    void aTokenIsTheSameWhicheverEditorSavedIt() throws IOException {
        for (String text : List.of("s3cret/+==", "s3cret/+==\n", "\uFEFFs3cret/+==\r\n", "\n s3cret/+==\u00A0\n\n")) {
            assertThat(token(text.getBytes(UTF_8)).authorization()).isEqualTo("Bearer s3cret/+==");
        }
        assertThat(token("\uFEFFs3cret/+==\r\n".getBytes(UTF_16LE)).authorization())
                .isEqualTo("Bearer s3cret/+==");
    }

    @ParameterizedTest
    @CsvSource({"' ',is empty", "s3cret7,fewer than 8", "'s3cret-1\ns3cret-2',more than one line", "s3cret one,a space"
    })
    void anUnusableTokenIsExplainedButNotQuoted(String content, String cause) {
        assertThatThrownBy(() -> token(content.getBytes(UTF_8)))
                .hasMessageContaining(cause)
                .hasMessageNotContaining("s3cret");
    }

    @Test
    void aTokenFileHasABound() throws IOException {
        assertThat(token("x".repeat(Token.MOST_FILE_BYTES).getBytes(UTF_8)).isIn("Bearer x"))
                .isFalse();
        assertThatThrownBy(() -> token(new byte[Token.MOST_FILE_BYTES + 1])).hasMessageContaining("longer than");
        assertThatThrownBy(() -> Token.read(folder.resolve("none"))).hasMessageContaining("does not exist");
    }

    @Test
    void aLeaseTakesItsSizeFromTheBodyOrTheQuery() throws ApiException {
        assertThat(worldSize("", "")).isNull();
        assertThat(worldSize("", "{\"worldSize\": null}")).isNull();
        assertThat(worldSize("", "\uFEFF{\r\n\"worldSize\": 8\r\n}\r\n")).isEqualTo(8);
        assertThat(worldSize("", "{\"worldSize\": \"8\"}")).isEqualTo(8);
        assertThat(worldSize("?format=shell&worldSize=8", "{}")).isEqualTo(8);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ''            | {"world_size": 8}               | Unknown field "world_size"
            ''            | {"worldSize": 0}                | from 1 to
            ''            | {"worldSize": 2147483648}       | from 1 to
            ''            | {"worldSize": 1.024}            | whole number
            ''            | {"worldSize": [8]}              | whole number
            ''            | {"worldSize": 8, "worldSize": 8}| more than once
            ''            | {"worldSize": 8                 | not valid JSON at line 1
            ''            | {} {}                           | goes on
            ''            | 8                               | must be a JSON object
            ?worldSize=4  | {"worldSize": 8}                | 4 in the query but 8
            ?worldsize=4  | ''                              | Unknown parameter
            ?format=yaml  | ''                              | json or shell
            """)
    void aBadLeaseNamesItsFault(String query, String body, String fault) {
        assertThatThrownBy(() -> worldSize(query, body)).hasMessageContaining(fault);
    }
}
