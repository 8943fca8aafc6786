/* Passes open descriptors over a Unix socket, and closes those that must not be inherited. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define MAX_PASSED_FDS 16

/* One message is a number and a list of descriptors. */
struct passed_fds {
  uint32_t number;
  int count;
  int fds[MAX_PASSED_FDS];
};

/* Never blocks. Returns false if the receiver has gone, or has no room. */
bool send_fds(int socket, const struct passed_fds *message);
/* Waits for a message. Returns false if the sender has gone. The descriptors are closed on exec. */
bool receive_fds(int socket, struct passed_fds *message);
void close_passed_fds(const struct passed_fds *message);

void close_from(int first);
