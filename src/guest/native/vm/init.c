/* This is the first process of a microVM. It makes one container there, in the same way as the bubblewrap engine's
 * spawner does on a host, and powers the VM off when that container ends.
 *
 *   init ─▶ monitor ─▶ the container's first process ─exec▶ guest
 *
 * The VM has two serial ports. The first carries the request for the container (spawner/request.h), and is then the
 * guest's stream. On the second, init takes the requests below. Each is a u32 length, a u32 kind and the fields, encoded
 * as in protocol.h, and is answered with one byte. Any failure ends init, and so the kernel.
 * src/worker/engines/microvm/init-client.ts is the worker's end. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <termios.h>

#include "../confine/require.h"
#include "../spawner/cgroup.h"
#include "../spawner/monitor.h"
#include "../spawner/request.h"
#include "../wire.h"
#include "devices.h"
#include "renewal.h"
#include "view.h"

#define STREAM_PORT 1
#define CONTROL_PORT 2

/* The comment beside each kind gives its fields. */
enum init_request {
  INIT_MAKE_CONTAINER = 1, /* u32 group; list of folders that need a mount point; list of the image's variables */
  INIT_SET_CLOCK = 2,      /* u32 seconds since 1970, nanoseconds */
  INIT_SET_IDENTITY = 3,   /* a random text; the boot id */
  INIT_SET_LIMITS = 4,     /* see set_limits in renewal.h */
  INIT_END_CONTAINER = 5,  /* nothing */
};

/* The monitor ends the container when the write end of this pipe is closed. It must not watch the stream, as it does on a
 * host: a poll of a virtio port can take data off its queue, and the kernel then wakes no other process for that data. */
static int lifeline[2] = {-1, -1};

/* QEMU exits when the VM restarts. The monitor's report must have left the console by then. */
static void power_off(int signal) {
  (void)signal;
  tcdrain(STDOUT_FILENO);
  reboot(RB_AUTOBOOT);
}

static void make_container(int control, struct payload *request) {
  gid_t group = take_u32(request);
  char **folders = take_list(request);
  char **variables = take_list(request);
  int stream = open_port(STREAM_PORT);
  enter_view(folders);
  signal(SIGCHLD, power_off);
  require(pipe2(lifeline, O_CLOEXEC) == 0, "make a pipe");
  pid_t pid = fork();
  require(pid >= 0, "fork");
  if (pid == 0) {
    close(control);
    close(lifeline[1]);
    renewal_close();
    environ = variables;
    require(setresgid(group, group, group) == 0, "take the container's group");
    require(prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0, "forbid new privileges");
    monitor_container(stream, lifeline[0], (struct fork_socket){.server_end = -1, .client_end = -1});
  }
  close(stream);
  close(lifeline[0]);
}

int main(void) {
  errno = EINVAL;
  /* Outside a VM, these steps would affect the host. */
  require(getpid() == 1, "start as PID 1");
  set_up_devices();
  require(cgroups_open("/"), "open the cgroups");
  renewal_open();
  int control = open_port(CONTROL_PORT);
  for (;;) {
    struct payload request = read_message(control);
    void *bytes = request.at;
    switch (take_u32(&request)) {
      case INIT_MAKE_CONTAINER: make_container(control, &request); break;
      case INIT_SET_CLOCK: set_clock(&request); break;
      case INIT_SET_IDENTITY: set_identity(&request); break;
      case INIT_SET_LIMITS: set_limits(&request); break;
      case INIT_END_CONTAINER: close(lifeline[1]); break;
      default: fatal("unknown request");
    }
    free(bytes);
    require(write(control, "", 1) == 1, "answer");
  }
}
