#pragma once

/* Containers send their requests for a fork from one end of this socket, and the fork server reads the other. */
struct fork_socket {
  int server_end;
  int client_end;
};

/* Makes the container that the worker asks for on `stream`, and waits outside it until it ends or `watched_fd`
 * hangs up. It then removes the cgroup, and prints one line:
 *
 *   NAME EXIT_CODE OOM_KILLS IS_CGROUP_REMOVED LOG
 *
 * The exit code is 128 plus the signal if the container's first process was killed. The log is the start of its stderr. */
_Noreturn void monitor_container(int stream, int watched_fd, struct fork_socket fork_socket);
