#include "tunnel.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sinks.h"
#include "sources.h"

/* A connection on loopback succeeds or fails at once, unless the server's backlog is full. In that case the guest stops
 * waiting after this long, and the first write waits for the connection instead. */
#define CONNECT_WAIT_MS 20

/* Returns a descriptor, or a negated errno. */
static int connect_to(const void *address, socklen_t length) {
  const struct sockaddr *to = address;
  int fd = socket(to->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0) return -errno;
  int error = connect(fd, to, length) < 0 ? errno : 0;
  if (error == EINPROGRESS) {
    poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, CONNECT_WAIT_MS);
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
  }
  if (error) close(fd);
  return error ? -error : fd;
}

static int connect_to_loopback(uint16_t port) {
  struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = port, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
  int ipv4_result = connect_to(&ipv4, sizeof ipv4);
  int ipv6_result = ipv4_result == -ECONNREFUSED ? connect_to(&ipv6, sizeof ipv6) : -1;
  return ipv6_result < 0 ? ipv4_result : ipv6_result;
}

static bool has_room(void) { return sinks_have_room(1) && sources_have_room(1); }

/* Answers the request, and opens a sink and a source on `fd`, which is a connected socket or a negated errno. */
static void open_streams(uint32_t id, int fd) {
  int read_fd = fd < 0 ? fd : fcntl(fd, F_DUPFD_CLOEXEC, 0);
  int error = 0;
  if (fd < 0) error = -fd;
  else if (read_fd < 0) error = errno;
  send_result(id, error);
  if (fd >= 0 && read_fd < 0) close(fd);
  if (read_fd < 0) return;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  sink_open(id + STDIN_OFFSET, fd, SINK_SOCKET);
  source_open_pipe(id + STDOUT_OFFSET, read_fd, UNBOUNDED, 0);
}

void tunnel_open(uint32_t id, struct payload *request) {
  uint16_t port = htons((uint16_t)take_u32(request));
  open_streams(id, has_room() ? connect_to_loopback(port) : -EMFILE);
}

/* Connections wait in the kernel's backlog until the worker asks for the next one with ACCEPT. */
static struct {
  int fd;
  uint16_t port;
  bool is_accepting;
  uint32_t id;
} listener = {.fd = -1};

void tunnel_listen(uint32_t id) {
  if (listener.fd >= 0) return send_u32(FRAME_STARTED, id, listener.port);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0 || bind(fd, (void *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0 ||
      getsockname(fd, (void *)&address, &(socklen_t){sizeof address}) < 0) {
    send_result(id, errno);
    if (fd >= 0) close(fd);
    return;
  }
  listener.fd = fd;
  listener.port = ntohs(address.sin_port);
  send_u32(FRAME_STARTED, id, listener.port);
}

void tunnel_accept(uint32_t id) {
  if (listener.fd < 0 || listener.is_accepting) return send_result(id, EINVAL);
  listener.is_accepting = true;
  listener.id = id;
}

void tunnel_stop_accepting(void) { listener.is_accepting = false; }

void tunnels_prepare_poll(struct pollfd *slot) {
  *slot = (struct pollfd){.fd = listener.is_accepting && has_room() ? listener.fd : -1, .events = POLLIN};
}

void tunnels_handle_poll(const struct pollfd *slot) {
  if (!slot->revents) return;
  int fd = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return;
  listener.is_accepting = false;
  open_streams(listener.id, fd < 0 ? -errno : fd);
}
