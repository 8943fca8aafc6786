#pragma once
#include <linux/capability.h>

/* Programs keep these capabilities in a container with root. */
#define ROOT_CAPABILITIES (1U << CAP_DAC_OVERRIDE)

/* Moves this process into a writable system, and opens the descriptors of root.h. It needs its own mount namespace. */
void enter_writable_system(void);
