package dev.muster.internal.net.access;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AllowListTest {
    @ParameterizedTest
    @CsvSource({
        "172.16.0.0/12, 172.15.255.255, false",
        "172.16.0.0/12, 172.16.0.0, true",
        "172.16.0.0/12, 172.31.255.255, true",
        "172.16.0.0/12, 172.32.0.0, false",
        "10.1.2.3/8, 10.200.0.1, true",
        "10.0.0.1, 10.0.0.1, true",
        "10.0.0.1, 10.0.0.0, false",
        "10.0.0.0/31, 10.0.0.1, true",
        "10.0.0.0/8, ::ffff:10.0.0.1, true",
        "0.0.0.0/0, 203.0.113.9, true",
        "0.0.0.0/0, 2001:db8::1, false",
        "::/0, 2001:db8::1, true",
        "::/0, 10.0.0.1, false",
        "fc00::/7, fdff::1, true",
        "fc00::/7, fe00::1, false",
        "fe80::/10, ffc0::1, false",
        "::ffff:10.0.0.0/104, 10.0.0.1, false",
        "::1, ::1, true"
    })
    void aRangeHoldsExactlyItsAddresses(String range, String address, boolean allowed) {
        AllowList list = new AllowList(List.of(AllowList.Range.parse(range)));

        assertThat(list.allows(NetUtil.createInetAddressFromIpAddressString(address)))
                .isEqualTo(allowed);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "localhost", "10.0.0/8", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "::/129", "::/8/8"})
    void anythingElseIsNotARange(String text) {
        assertThatIllegalArgumentException().isThrownBy(() -> AllowList.Range.parse(text));
    }

    @Test
    void theDefaultNamesNobodyAndItsWordNamesAllOfIt() throws IOException {
        InetAddress neighbour = InetAddress.getByName("10.1.2.3");
        InetAddress far = InetAddress.getByName("203.0.113.9");
        AllowList given = AllowList.of(List.of(AllowList.parse(" Private "), AllowList.parse("203.0.113.0/24")));

        assertThat(AllowList.of(List.of()).allows(neighbour)).isTrue();
        assertThat(AllowList.of(List.of()).names(neighbour)).isFalse();
        assertThat(List.of(neighbour, far)).allMatch(given::names);
    }
}
