#include "renewal.h"

#include <linux/mount.h>
#include <linux/random.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "../confine/require.h"

/* The container has this file in the place of the kernel's boot id, which can't be changed. */
#define BOOT_ID_PATH ".fumehood/boot_id"
#define SEED_BYTES 64
#define SEED_BITS 256

static int initramfs_fd = -1;

void renewal_open(void) {
  initramfs_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
  require(initramfs_fd >= 0, "open the initramfs");
}

void renewal_close(void) { close(initramfs_fd); }

void set_clock(struct payload *request) {
  struct timespec now = {.tv_sec = take_u32(request)};
  now.tv_nsec = take_u32(request);
  require(clock_settime(CLOCK_REALTIME, &now) == 0, "set the clock");
}

void set_identity(struct payload *request) {
  struct {
    int entropy_bits;
    int length;
    char bytes[SEED_BYTES];
  } seed = {.entropy_bits = SEED_BITS, .length = SEED_BYTES};
  const char *text = take_text(request);
  if (strlen(text) != SEED_BYTES) fatal("a seed has the wrong length");
  memcpy(seed.bytes, text, SEED_BYTES);
  int random = openat(initramfs_fd, "dev/random", O_WRONLY | O_CLOEXEC);
  /* Without the second call, the kernel would go on with its old key for up to a minute. */
  require(random >= 0 && ioctl(random, RNDADDENTROPY, &seed) == 0 && ioctl(random, RNDRESEEDCRNG) == 0, "reseed");
  close(random);
  require(write_text_at(initramfs_fd, BOOT_ID_PATH, take_text(request)), "set the boot id");
}

static int read_first_pid(const char *path) {
  char text[TEXT_BYTES] = "";
  int fd = openat(initramfs_fd, path, O_RDONLY | O_CLOEXEC);
  require(fd >= 0 && read(fd, text, sizeof text - 1) > 0 && close(fd) == 0, "find the guest");
  return atoi(text);
}

/* Unlike mount(2), these calls can change a file system that is mounted in another namespace. */
static void resize_tmpfs(int guest_pid, const char *path, const char *bytes, const char *inodes) {
  char whole_path[TEXT_BYTES];
  snprintf(whole_path, sizeof whole_path, "/proc/%d/%s", guest_pid, path);
  int fd = (int)syscall(SYS_fspick, AT_FDCWD, whole_path, FSPICK_CLOEXEC);
  require(fd >= 0 && syscall(SYS_fsconfig, fd, FSCONFIG_SET_STRING, "size", bytes, 0) == 0 &&
              syscall(SYS_fsconfig, fd, FSCONFIG_SET_STRING, "nr_inodes", inodes, 0) == 0 &&
              syscall(SYS_fsconfig, fd, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) == 0 && close(fd) == 0,
          "resize a writable folder");
}

void set_limits(struct payload *request) {
  int guest_pid = read_first_pid(take_text(request));
  char **writes = take_list(request);
  char **mounts = take_list(request);
  for (char **pair = writes; *pair; pair += 2) require(write_text_at(initramfs_fd, pair[0], pair[1]), "set a limit");
  for (char **fields = mounts; *fields; fields += 3) resize_tmpfs(guest_pid, fields[0], fields[1], fields[2]);
  free(writes);
  free(mounts);
}
