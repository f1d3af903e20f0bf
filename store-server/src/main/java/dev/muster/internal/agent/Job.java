package dev.muster.internal.agent;

/** A store by its name. One name may be in use in several homes. */
record Job(Home home, String name) {}
