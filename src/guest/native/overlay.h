/* Reads what an overlay has noted in its folder of changes, in a container with root. */
#pragma once
#include <stdbool.h>

/* An overlay keeps its own notes in xattrs that begin with this. */
#define OVERLAY_XATTR_PREFIX "user.overlay."

/* An opaque folder hides whatever the image has at its path. An overlay marks one so if it took the place of something
 * that was removed, and also if it was new and has been renamed. */
bool overlay_is_opaque(int folder_fd);
/* Tells whether the system had anything at this absolute path before any change. In doubt, it says yes. */
bool overlay_began_with(const char *path);
