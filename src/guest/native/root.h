/* What `confine` and the guest agree on, in a container with root. confine/system.c says how one is made. */
#pragma once

/* This argument tells the guest that its container has root. */
#define ROOT_ARGUMENT "--root"
/* The guest inherits these read-only descriptors: of the folder with all changes to the system, and of the image. */
#define CHANGES_FD 9
#define IMAGE_FD 10
/* What is in this folder lies over the image, and under the changes. */
#define OUR_SYSTEM_FILES "/.fumehood/system"
