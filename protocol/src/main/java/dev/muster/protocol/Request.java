package dev.muster.protocol;

import java.util.List;

/** A message from a client. */
public sealed interface Request {
    Operation operation();

    /** The greeting of PyTorch 2.2 and later. No reply. */
    record Validate() implements Request {
        @Override
        public Operation operation() {
            return Operation.VALIDATE;
        }
    }

    /** PyTorch sends its process id as the nonce. */
    record Ping(int nonce) implements Request {
        @Override
        public Operation operation() {
            return Operation.PING;
        }
    }

    /** No reply. */
    record Set(String key, Blob value) implements Request {
        @Override
        public Operation operation() {
            return Operation.SET;
        }
    }

    record CompareSet(String key, Blob expected, Blob desired) implements Request {
        @Override
        public Operation operation() {
            return Operation.COMPARE_SET;
        }
    }

    /** Never blocks: PyTorch sends a {@link Wait} first. */
    record Get(String key) implements Request {
        @Override
        public Operation operation() {
            return Operation.GET;
        }
    }

    record Add(String key, long amount) implements Request {
        @Override
        public Operation operation() {
            return Operation.ADD;
        }
    }

    record Check(List<String> keys) implements Request {
        @Override
        public Operation operation() {
            return Operation.CHECK;
        }
    }

    /** Answered once every key has been present. Timeouts belong to the client. */
    record Wait(List<String> keys) implements Request {
        @Override
        public Operation operation() {
            return Operation.WAIT;
        }
    }

    record NumKeys() implements Request {
        @Override
        public Operation operation() {
            return Operation.NUM_KEYS;
        }
    }

    record DeleteKey(String key) implements Request {
        @Override
        public Operation operation() {
            return Operation.DELETE_KEY;
        }
    }

    /** No reply. */
    record Append(String key, Blob value) implements Request {
        @Override
        public Operation operation() {
            return Operation.APPEND;
        }
    }

    record MultiGet(List<String> keys) implements Request {
        @Override
        public Operation operation() {
            return Operation.MULTI_GET;
        }
    }

    /** One value for each key. No reply. */
    record MultiSet(List<String> keys, List<Blob> values) implements Request {
        @Override
        public Operation operation() {
            return Operation.MULTI_SET;
        }
    }

    record CancelWait() implements Request {
        @Override
        public Operation operation() {
            return Operation.CANCEL_WAIT;
        }
    }

    /** No reply. */
    record QueuePush(String key, Blob value) implements Request {
        @Override
        public Operation operation() {
            return Operation.QUEUE_PUSH;
        }
    }

    record QueuePop(String key) implements Request {
        @Override
        public Operation operation() {
            return Operation.QUEUE_POP;
        }
    }

    record QueueLen(String key) implements Request {
        @Override
        public Operation operation() {
            return Operation.QUEUE_LEN;
        }
    }

    record ListKeys() implements Request {
        @Override
        public Operation operation() {
            return Operation.LIST_KEYS;
        }
    }

    /** Adds one to the key, and is answered once it has reached {@code size}. */
    record Barrier(String key, long size) implements Request {
        @Override
        public Operation operation() {
            return Operation.BARRIER;
        }
    }
}
