/* The spawner makes the containers of one image for the bubblewrap engine, so that the worker never has to fork itself.
 *
 *   worker ─▶ bwrap ─▶ spawner ─┬─▶ monitor ─▶ a container's first process ─exec▶ guest
 *                               └─▶ monitor ─▶ ...
 *
 * bubblewrap has made the image the root, and made this program PID 1 of a namespace, so every container ends with it.
 * Each connection to its socket is one container. The worker sends a request (request.h), and the connection then
 * becomes the guest's stdin and stdout. The spawner itself reads nothing from it, and holds no policy.
 *
 * It inherits its listening socket as descriptor 3, prints the monitors' reports, and exits when its stdin closes. Of the
 * host's files, it can write only the folders in which it makes cgroups. */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "../confine/require.h"
#include "cgroup.h"
#include "monitor.h"

#define LISTENER_FD 3
/* bubblewrap mounts the parents of containers' cgroups below this folder, each at the path that it has on the host. */
#define CGROUPS_FOLDER HOME_FOLDER

/* The kernel lets a user namespace mount /proc only if it can already see all of one, and bubblewrap covers parts of
 * its own. The new one is made first, for the same reason. */
static void replace_proc(void) {
  require(mount("proc", "/tmp", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0, "mount /proc");
  require(umount2("/proc", MNT_DETACH) == 0 && mount("/tmp", "/proc", NULL, MS_MOVE, NULL) == 0, "replace /proc");
}

/* Containers get copies of the spawner's mounts, which must not include the cgroups. So the spawner leaves the cgroups
 * behind in its first mount namespace, and reaches them through a descriptor. Returns a second descriptor, which keeps
 * that namespace alive. */
static int hide_cgroups(void) {
  int first_namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
  require(first_namespace >= 0 && cgroups_open(CGROUPS_FOLDER), "open the cgroups");
  require(unshare(CLONE_NEWNS) == 0 && umount2(CGROUPS_FOLDER, MNT_DETACH) == 0, "hide the cgroups");
  return first_namespace;
}

int main(void) {
  errno = EINVAL;
  /* Outside bubblewrap, these steps would affect the host. */
  require(getpid() == 1, "start as PID 1");
  int first_namespace = hide_cgroups();
  replace_proc();
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "make a socket for a fork server");
  struct fork_socket fork_socket = {.server_end = ends[0], .client_end = ends[1]};
  /* With this, the kernel reaps the monitors. */
  signal(SIGCHLD, SIG_IGN);

  for (;;) {
    struct pollfd slots[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = LISTENER_FD, .events = POLLIN}};
    if (poll(slots, 2, -1) < 0) continue;
    if (slots[0].revents) return 0;
    int stream = accept4(LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
    if (stream < 0) continue;
    pid_t pid = fork();
    if (pid == 0) {
      close(first_namespace);
      close(LISTENER_FD);
      monitor_container(stream, stream, fork_socket);
    }
    if (pid < 0) perror("spawner: could not fork");
    close(stream);
    /* Only the first request can start a fork server. Nobody else keeps its end, so its death fails every request. */
    if (fork_socket.server_end >= 0) close(fork_socket.server_end);
    fork_socket.server_end = -1;
  }
}
