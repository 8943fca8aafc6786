/* Builds in a VM the read-only view of the image that bubblewrap builds on a host: see viewArguments in
 * src/worker/engines/bubblewrap/arguments.ts. */
#pragma once

/* Makes the view this process's root. `folders` get an empty mount point where the image has none. */
void enter_view(char **folders);
