#pragma once

#include "../descriptors.h"

/* Forks, and sends the guest the fork's pid. The fork is in the request's container, has no more rights than the guest,
 * and is the guest's child. Returns true in the fork, and false in the server, whether or not the fork has succeeded. */
bool fork_into_container(const struct passed_fds *request);
