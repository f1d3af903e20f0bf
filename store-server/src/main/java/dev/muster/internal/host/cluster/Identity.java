package dev.muster.internal.host.cluster;

import java.util.Map;
import java.util.Set;

/**
 * What a member tells one that is starting.
 *
 * @param cluster empty until its cluster has had a leader
 * @param isCurrent whether it is in touch with a leader, without which the rest may be out of date
 * @param members the id at each address
 * @param veterans the ids that have ever taken part
 */
record Identity(
        String group,
        String cluster,
        boolean isCurrent,
        Map<String, String> members,
        Set<String> veterans,
        Set<String> invited) {}
