package dev.muster.internal.agent;

/** A store by its name. One name may be in use in several homes. */
record JobId(Home home, String name) {}
