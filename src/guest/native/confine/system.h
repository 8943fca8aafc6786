#pragma once

/* Moves this process into a writable system, and opens the descriptors of root.h. It needs its own mount namespace. */
void enter_writable_system(void);
