package dev.muster.internal.keyspace;

/** Says which keyspace holds each key of a request. */
public interface Locator {
    Keyspace locate(String key);
}
