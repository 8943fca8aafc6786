/* Brings up what the kernel has before the image is mounted: its own file systems, its modules and its devices. */
#pragma once

/* The container's cgroup is made in this folder of the initramfs, which the container can't see. */
#define CGROUPS_FOLDER "/cgroup"
#define IMAGE_DEVICE "/dev/vda"

void set_up_devices(void);
/* Waits until the serial port with this number exists, and the host has connected to it. */
int open_port(int number);
