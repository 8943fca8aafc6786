#include "fork.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "descriptors.h"

/* This is 0 unless a fork is waiting to be adopted. */
static pid_t fork_pid;

void fork_await(void) {
  struct passed_fds message;
  if (receive_fds(FORK_CHANNEL_FD, &message)) fork_pid = (pid_t)message.number;
  else close(FORK_CHANNEL_FD);
}

pid_t fork_adopt(const int *fds, int count) {
  pid_t pid = fork_pid;
  fork_pid = 0;
  struct passed_fds message = {.count = count};
  memcpy(message.fds, fds, (size_t)count * sizeof *fds);
  bool is_adopted = pid && send_fds(FORK_CHANNEL_FD, &message);
  if (pid) close(FORK_CHANNEL_FD);
  errno = ECHILD;
  return is_adopted ? pid : -1;
}
