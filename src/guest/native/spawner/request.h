/* What the worker asks the spawner to make. src/worker/engines/bubblewrap/spawn-request.ts is the worker's end.
 *
 * A request is a u32 length, and then these fields in their order, encoded as in protocol.h. */
#pragma once
#include <linux/filter.h>
#include <stdint.h>

#include "../wire.h"

enum request_kind {
  KIND_PLAIN,
  /* Programs are uid 0 of the container's user namespace, and its system is writable. */
  KIND_ROOT,
  /* The container gets a fork of this spawner's fork server. */
  KIND_FORKED,
  /* This is the fork server itself, which has no guest. */
  KIND_FORK_SERVER,
};

/* Each mount is this many texts of a list: the arguments of mount(2), with the flags in decimal. */
enum { MOUNT_SOURCE, MOUNT_TARGET, MOUNT_TYPE, MOUNT_FLAGS, MOUNT_OPTIONS, MOUNT_FIELDS };

struct request {
  const char *name;
  /* The container is this user in the spawner's user namespace. */
  uint32_t outer_uid;

  /* Every path of a cgroup's is the host's, made relative. */
  char **cgroup_folders;
  /* These two lists have a path and a value in turn. The first sets the limits, and the second lets a frozen process die. */
  char **cgroup_limits;
  char **cgroup_thaw;
  char **cgroup_join_files;
  /* This file has the count of OOM kills. */
  const char *cgroup_oom_file;

  enum request_kind kind;
  /* Programs see this as their user and their group. */
  uint32_t inner_id;
  const char *hostname;
  char **mounts;
  /* The paths are separated by colons. */
  char *shared_folders;
  uint32_t max_open_files;
  /* This is 0 if the container has a user of its own, and so needs no share of one. */
  uint32_t share_divisor;
  /* These four are the command. The variables are added to the image's. Only a fork server has a stack of its own size. */
  uint32_t stack_mb;
  const char *cwd;
  char **argv;
  char **env;
  /* This is a u32 count of bytes, and the bytes. */
  struct sock_fprog filter;
};

/* Reads a u32 length, and returns that many bytes, which the caller frees. Exits if they are incomplete. */
struct payload read_message(int stream);
/* Reads no byte past the request, because those are for the guest. Exits if the request is incomplete. */
struct request read_request(int stream);
