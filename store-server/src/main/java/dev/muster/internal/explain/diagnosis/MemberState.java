package dev.muster.internal.explain.diagnosis;

import dev.muster.internal.core.runs.Worker;
import dev.muster.internal.core.store.StoreView.Connection;
import dev.muster.internal.core.store.StoreView.Role;
import dev.muster.internal.core.store.StoreView.Run;
import dev.muster.internal.core.store.StoreView.Standing;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** The one word that a member is shown with: its standing, unless it is waiting. */
public enum MemberState {
    ACTIVE,
    JOINED,
    WAITING,
    DRAINING,
    MOVED_ON,
    STALE;

    /** A run's members, without clones, under each state that occurs. */
    public static Map<MemberState, List<Worker>> sort(Run run) {
        Map<MemberState, List<Worker>> states = new EnumMap<>(MemberState.class);
        for (Connection member : run.members()) {
            if (member.role() != Role.CLONE) {
                states.computeIfAbsent(of(member), state -> new ArrayList<>()).add(member.worker());
            }
        }
        return states;
    }

    public static MemberState of(Connection member) {
        if (member.waiting() != null && member.standing() != Standing.STALE) {
            return WAITING;
        }
        return switch (member.standing()) {
            case JOINED -> JOINED;
            case ACTIVE -> ACTIVE;
            case DRAINING -> DRAINING;
            case MOVED_ON -> MOVED_ON;
            case STALE -> STALE;
        };
    }
}
