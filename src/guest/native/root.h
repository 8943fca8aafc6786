/* What `confine` and the guest agree on, in a container with root. confine/system.c says how one is made. */
#pragma once

/* This argument tells the guest that its container has root. */
#define ROOT_ARGUMENT "--root"
/* The guest inherits this descriptor. It is a read-only view of the folder that holds all changes to the system. */
#define CHANGES_FD 9
