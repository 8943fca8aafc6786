#pragma once

/* System V objects outlive their processes, and keep their memory. Removes them all. */
void ipc_clear(void);
