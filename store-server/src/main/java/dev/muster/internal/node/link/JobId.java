package dev.muster.internal.node.link;

/** A store by its name. One name may be in use in several homes. */
public record JobId(Home home, String name) {}
