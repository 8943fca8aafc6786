#include "descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

union control_buffer {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(MAX_PASSED_FDS * sizeof(int))];
};

bool send_fds(int socket, const struct passed_fds *message) {
  uint32_t number = message->number;
  struct iovec data = {&number, sizeof number};
  size_t fd_bytes = (size_t)message->count * sizeof(int);
  union control_buffer control = {.bytes = {0}};
  control.header.cmsg_len = (socklen_t)CMSG_LEN(fd_bytes);
  control.header.cmsg_level = SOL_SOCKET;
  control.header.cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(&control.header), message->fds, fd_bytes);
  struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control};
  header.msg_controllen = message->count ? (socklen_t)CMSG_SPACE(fd_bytes) : 0;
  return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof number;
}

bool receive_fds(int socket, struct passed_fds *message) {
  struct iovec data = {&message->number, sizeof message->number};
  union control_buffer control = {.bytes = {0}};
  struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  ssize_t count;
  while ((count = recvmsg(socket, &header, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR) continue;
  if (count != sizeof message->number) return false;
  size_t fd_bytes = header.msg_controllen ? control.header.cmsg_len - CMSG_LEN(0) : 0;
  memcpy(message->fds, CMSG_DATA(&control.header), fd_bytes);
  message->count = (int)(fd_bytes / sizeof(int));
  return true;
}

void close_passed_fds(const struct passed_fds *message) {
  for (int i = 0; i < message->count; i++) close(message->fds[i]);
}

void close_from(int first) {
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
  for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++) close((int)fd);
}
