/* The steps that a container's first process takes under either engine, before it executes the guest. Each needs the
 * capabilities of the container's user namespace, and any failure ends the process. */
#pragma once

/* Gives each of the colon-separated paths a folder in the home folder's tmpfs, so that they all have one allowance. */
void share_folders(char *paths);

/* These two limit the container to a fraction of what its host user may have, for when containers share that user. They
 * work because the kernel also counts each of these resources for the user namespace. */
void divide_inotify_limits(unsigned long divisor);
void divide_resource_limits(unsigned long divisor);
