#pragma once

/* Adds our denials on top of the engine's profile, for the guest and all that it starts. */
void seccomp_install(void);
