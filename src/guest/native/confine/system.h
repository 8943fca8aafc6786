#pragma once

/* Moves this process into a writable system, and opens CHANGES_FD. It must be in a mount namespace of its own. */
void enter_writable_system(void);
