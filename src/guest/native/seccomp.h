#pragma once
#include <stdbool.h>

/* Installs the guest's seccomp filter on top of the engine's profile. It binds the guest and all that it starts. */
void seccomp_install(bool has_root);
