/* Preloaded into a server, puts its wall clock CLOCK_AHEAD_SECONDS ahead. Time namespaces cannot shift that clock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    static int (*real)(clockid_t, struct timespec *);
    static long ahead;
    if (!real) {
        ahead = atol(getenv("CLOCK_AHEAD_SECONDS"));
        real = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int status = real(clock, now);
    if (clock == CLOCK_REALTIME) {
        now->tv_sec += ahead;
    }
    return status;
}
