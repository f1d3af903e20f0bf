/* Stands in for NVIDIA's driver: four GPUs, and only the calls that create no context. */
#include <string.h>

static int active[4];

void open_context(int device) { active[device] = 1; }

int cuDeviceGetCount(int *count) { *count = 4; return 0; }

int cuDeviceGet(int *device, int index) { *device = index; return 0; }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) {
    *flags = 0;
    *is_active = active[device];
    return 0;
}

int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, 0x11 * (device + 1), 16); return 0; }
