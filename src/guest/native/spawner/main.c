/* The spawner makes the containers of one image for the bubblewrap engine, so that the worker never has to fork itself.
 *
 *   worker ─▶ bwrap ─▶ spawner ─┬─▶ monitor ─▶ a container's first process ─exec▶ guest
 *                               └─▶ monitor ─▶ ...
 *
 * bubblewrap has made the image the root, and made this program PID 1 of a namespace, so every container ends with it.
 * Each connection to its socket is one container. The worker sends a request (request.h), and the connection then
 * becomes the guest's stdin and stdout. The spawner itself reads nothing from it, and holds no policy.
 *
 *   spawner FOLDER
 *
 * It makes its socket in FOLDER of the host, and prints an empty line. After that, stdout has the monitors' reports.
 * It exits when its stdin closes. */
#include <poll.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "../confine/require.h"
#include "monitor.h"
#include "request.h"

#define BACKLOG 4096

/* The kernel lets a user namespace mount /proc only if it can already see all of one, and bubblewrap covers parts of
 * its own. The new one is made first, for the same reason. */
static void replace_proc(void) {
  require(mount("proc", "/tmp", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0, "mount /proc");
  require(umount2("/proc", MNT_DETACH) == 0 && mount("/tmp", "/proc", NULL, MS_MOVE, NULL) == 0, "replace /proc");
}

static int listen_in(const char *host_folder) {
  const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "socket"};
  int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  require(listener >= 0 && fchdir(HOST_ROOT_FD) == 0 && chdir(host_folder) == 0, "find the folder for its socket");
  require(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0, "make its socket");
  require(listen(listener, BACKLOG) == 0 && chdir("/") == 0, "listen");
  return listener;
}

int main(int argc, char **argv) {
  errno = EINVAL;
  /* Outside bubblewrap, these steps would affect the host. */
  require(getpid() == 1 && argc == 2, "start as PID 1, with a folder");
  replace_proc();
  int listener = listen_in(argv[1]);
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "make a socket for a fork server");
  struct fork_socket fork_socket = {.server_end = ends[0], .client_end = ends[1]};
  /* With this, the kernel reaps the monitors. */
  signal(SIGCHLD, SIG_IGN);
  require(write(STDOUT_FILENO, "\n", 1) == 1, "say that it is ready");

  for (;;) {
    struct pollfd slots[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = listener, .events = POLLIN}};
    if (poll(slots, 2, -1) < 0) continue;
    if (slots[0].revents) return 0;
    int stream = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (stream < 0) continue;
    pid_t pid = fork();
    if (pid == 0) monitor_container(stream, fork_socket);
    if (pid < 0) perror("spawner: could not fork");
    close(stream);
    /* Only the first request can start a fork server. Nobody else keeps its end, so its death fails every request. */
    if (fork_socket.server_end >= 0) close(fork_socket.server_end);
    fork_socket.server_end = -1;
  }
}
