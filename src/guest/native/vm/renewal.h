/* Many VMs start from one saved state. These steps give each of them what must be its own. */
#pragma once
#include "../wire.h"

/* Opens the files that the steps need, while the initramfs is still the root. */
void renewal_open(void);
void renewal_close(void);

void set_clock(struct payload *request);
/* Reseeds the kernel's random numbers, and sets the boot id that the container sees. */
void set_identity(struct payload *request);
/* The fields are the path of the cgroup's list of processes, which must have only the guest in it; a list of cgroup files
 * and their values, in turn; and a list of tmpfs mounts, with their bytes and their inodes, in turn. A mount's path starts
 * at the guest's folder in /proc. */
void set_limits(struct payload *request);
