/* A fork server is an interpreter that has started and imported its libraries, and that puts a copy of itself, a fork,
 * into each new container. The steps are these:
 *
 *   1. The container's first process sends the server a request, and executes the guest (spawner/container.c).
 *   2. The server's fork joins the container, and becomes a child of the guest (python/join.c).
 *   3. The guest is sent the fork's pid over the request's channel. Only then does it say hello to the worker.
 *   4. On SPAWN_FORKED, the guest sends the fork its pipes over that channel, and closes it (fork.c).
 *
 * So a fork only ever joins a container that has nothing of a caller's in it, and no program can reach the server. */
#pragma once
#include <sys/types.h>

/* This argument tells the guest that it has a channel, as descriptor FORK_CHANNEL_FD. */
#define FORK_ARGUMENT "--fork"
#define FORK_CHANNEL_FD 3
/* The server reads its requests from this descriptor. */
#define FORK_REQUESTS_FD 3

/* A fork joins these in order. The first gives it the capabilities that it needs for the others. */
#define FORK_NAMESPACES {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}
#define FORK_NAMESPACE_COUNT 7

/* A request's number is the container's user, as the server knows it. Its descriptors are in this order. The rest of
 * the list are the files by which a process joins the container's cgroup. */
enum { REQUEST_CHANNEL, REQUEST_FIRST_NAMESPACE, REQUEST_FIRST_CGROUP = REQUEST_FIRST_NAMESPACE + FORK_NAMESPACE_COUNT };

/* Waits until the fork has arrived, or the server has given up. */
void fork_await(void);
/* Gives the fork `fds` as its descriptors 0, 1, 2 and so on. Returns its pid, or -1 with errno set if there is none. */
pid_t fork_adopt(const int *fds, int count);
