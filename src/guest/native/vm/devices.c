#include "devices.h"

#include <glob.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../confine/require.h"

#define POLL_INTERVAL_US 1000

static void mount_kernel_files(const char *type, const char *path) {
  require((mkdir(path, 0755) == 0 || errno == EEXIST) && mount(type, path, type, 0, NULL) == 0, "mount a file system");
}

/* The modules are numbered in the order in which they must be loaded. No other can be loaded afterwards. */
static void load_modules(void) {
  glob_t modules;
  require(glob("/modules/*.ko", 0, NULL, &modules) == 0, "find the modules");
  for (char **path = modules.gl_pathv; *path; path++) {
    int fd = open(*path, O_RDONLY | O_CLOEXEC);
    require(fd >= 0 && syscall(SYS_finit_module, fd, "", 0) == 0 && close(fd) == 0 && unlink(*path) == 0, "load a module");
  }
  globfree(&modules);
  require(write_text("/proc/sys/kernel/modules_disabled", "1"), "forbid further modules");
}

void set_up_devices(void) {
  umask(0);
  mount_kernel_files("devtmpfs", "/dev");
  mount_kernel_files("proc", "/proc");
  mount_kernel_files("cgroup2", CGROUPS_FOLDER);
  require(write_text(CGROUPS_FOLDER "/cgroup.subtree_control", "+memory +pids +cpu"), "enable the cgroup controllers");
  load_modules();
}

/* The worker bounds these waits, by its deadline for the boot. */
int open_port(int number) {
  char pattern[TEXT_BYTES];
  snprintf(pattern, sizeof pattern, "/dev/vport*p%d", number);
  glob_t ports;
  while (glob(pattern, 0, NULL, &ports) != 0) usleep(POLL_INTERVAL_US);
  struct pollfd port = {.fd = open(ports.gl_pathv[0], O_RDWR | O_CLOEXEC)};
  require(port.fd >= 0, "open a serial port");
  globfree(&ports);
  while (poll(&port, 1, 0) > 0) usleep(POLL_INTERVAL_US);
  return port.fd;
}
