/* Makes and removes a container's cgroup, from the paths and values that the worker gives. */
#pragma once
#include <stdbool.h>

#include "../descriptors.h"
#include "request.h"

/* Every path in a request starts at this folder. */
bool cgroups_open(const char *folder);
/* A monitor does without the folder while it forks. Under an unprivileged worker, a fork server can open the descriptors
 * of a container's first process. */
void cgroups_close(void);
void cgroups_reopen(void);
/* Makes the cgroup with its limits, and opens the files by which a process joins it. Returns false with errno set. */
bool cgroup_create(const struct request *request, struct passed_fds *join_files);
void cgroup_thaw(const struct request *request);
long cgroup_oom_kills(const struct request *request);
/* Returns false if any part of the cgroup is left. */
bool cgroup_remove(const struct request *request);
