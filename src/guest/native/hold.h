/* Stops every process but the guest, so that the files can be read as they were at one moment. The engine's freezer
 * would stop the guest too. */
#pragma once

/* A process that is stopped already stays so after `processes_release`. Calling this again stops those that are new, and
 * those that a signal has continued. */
void processes_hold(void);
void processes_release(void);
