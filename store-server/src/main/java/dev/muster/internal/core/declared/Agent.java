package dev.muster.internal.core.declared;

/** The {@code muster run} at the far end of a link: its id in the store, its address, and its host's name. */
public record Agent(int id, String address, String host) {}
