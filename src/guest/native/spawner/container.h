/* Turns a monitor's child into a container's guest, or into a fork server. Any failure ends the process. */
#pragma once

#include "../descriptors.h"
#include "monitor.h"
#include "request.h"

struct container_fds {
  int stream;
  int log;
  /* The monitor writes a byte here when the user namespace has its user. */
  int ids_mapped;
  struct passed_fds join_files;
  struct fork_socket fork_socket;
};

/* The process must be PID 1 of new user and pid namespaces. */
_Noreturn void become_guest(const struct request *request, const struct container_fds *fds);

/* The server is confined as a program is, but stays in the spawner's user and pid namespaces, because a process can
 * join only the namespaces below its own. It also keeps CAP_SETUID, by which each fork becomes its container's user.
 * The request's seccomp filter limits that to containers' users. */
_Noreturn void become_fork_server(const struct request *request, const struct container_fds *fds);
