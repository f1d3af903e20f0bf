package dev.muster.protocol;

import static dev.muster.protocol.Operation.ADD;
import static dev.muster.protocol.Operation.APPEND;
import static dev.muster.protocol.Operation.CANCEL_WAIT;
import static dev.muster.protocol.Operation.CHECK;
import static dev.muster.protocol.Operation.COMPARE_SET;
import static dev.muster.protocol.Operation.DELETE_KEY;
import static dev.muster.protocol.Operation.GET;
import static dev.muster.protocol.Operation.MULTI_GET;
import static dev.muster.protocol.Operation.MULTI_SET;
import static dev.muster.protocol.Operation.NUM_KEYS;
import static dev.muster.protocol.Operation.SET;
import static dev.muster.protocol.Operation.WAIT;

import org.jspecify.annotations.Nullable;

/** A numbering of the operations, named after the first PyTorch release that used it. */
public enum Dialect {
    V1_8(SET, GET, ADD, CHECK, WAIT, NUM_KEYS, DELETE_KEY),
    /** Up to 2.0. The gap is WATCH_KEY, which no Python code can send. */
    V1_9(SET, COMPARE_SET, GET, ADD, CHECK, WAIT, NUM_KEYS, null, DELETE_KEY),
    V2_1(SET, COMPARE_SET, GET, ADD, CHECK, WAIT, NUM_KEYS, DELETE_KEY, APPEND, MULTI_GET, MULTI_SET, CANCEL_WAIT),
    /** Every later release: they only add operations at the end. */
    V2_2(Operation.values());

    static final int MAGIC = 0x3C85F7CE;

    @SuppressWarnings("ImmutableEnumChecker") // Never written or handed out.
    private final @Nullable Operation[] byOpcode;

    Dialect(@Nullable Operation... byOpcode) {
        this.byOpcode = byOpcode;
    }

    public boolean supports(Operation operation) {
        return opcode(operation) >= 0;
    }

    @Nullable
    Operation operation(int opcode) {
        return opcode < byOpcode.length ? byOpcode[opcode] : null;
    }

    int opcode(Operation operation) {
        for (int opcode = 0; opcode < byOpcode.length; opcode++) {
            if (byOpcode[opcode] == operation) {
                return opcode;
            }
        }
        return -1;
    }
}
