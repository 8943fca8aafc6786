/* Gives a container with root a writable system, which is an overlay of three folders:
 *
 *   changes            in the home folder's tmpfs, so they are bounded, count as memory, and die with the container
 *   /.fumehood/system  our mount points, and a few files for /etc
 *   /.fumehood-system  a copy of the image
 *
 * The image itself can't serve, for two reasons. An overlay in a user namespace can change only files whose owner is
 * mapped there, so the copy belongs to the container's user on the host. And it takes no folder with mounts below it.
 *
 * Our folder lies over the copy, so each mount point is a real folder, whatever the image has at its path. */
#include "system.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "../root.h"
#include "require.h"

#define CHANGES HOME_FOLDER "/changes"
#define WORK HOME_FOLDER "/work"
#define NEW_ROOT HOME_FOLDER "/root"
#define IMAGE_COPY "/.fumehood-system"

/* The new root shows these as the engine made them, with all that is mounted in them. */
static const char *const KEPT_MOUNTS[] = {"/.fumehood", "/dev", "/proc", "/sys", "/tmp"};

static void make_read_only(const char *path, unsigned long other_flags) {
  unsigned long flags = MS_BIND | MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV | other_flags;
  require(mount(NULL, path, NULL, flags, NULL) == 0, "make a mount read-only");
}

static void protect(const char *path) {
  require(mount(path, path, NULL, MS_BIND | MS_REC, NULL) == 0, "mount a part of /proc");
  make_read_only(path, MS_NOEXEC);
}

/* The mount is detached, so that no path leads to it, and ".." leads nowhere from it. */
static void open_read_only(const char *folder, int wanted_fd) {
  require(mount(folder, NEW_ROOT, NULL, MS_BIND, NULL) == 0, "mount a layer of the system");
  make_read_only(NEW_ROOT, 0);
  int fd = open(NEW_ROOT, O_PATH | O_DIRECTORY);
  require(fd >= 0 && fd != wanted_fd && dup2(fd, wanted_fd) >= 0 && close(fd) == 0, "open a layer of the system");
  require(umount2(NEW_ROOT, MNT_DETACH) == 0, "hide a layer of the system");
}

void enter_writable_system(void) {
  umask(0);
  require(mkdir(CHANGES, 0755) == 0 && mkdir(WORK, 0700) == 0 && mkdir(NEW_ROOT, 0700) == 0, "make a system's folders");
  /* Without xattrs the overlay would still mount, but a folder of the image could not be removed and made again. */
  require(setxattr(WORK, "user.fumehood", "", 0, 0) == 0, "keep xattrs in a tmpfs, which needs Linux 6.6");
  open_read_only(CHANGES, CHANGES_FD);
  open_read_only(IMAGE_COPY, IMAGE_FD);

  const char *options =
      "lowerdir=" OUR_SYSTEM_FILES ":" IMAGE_COPY ",upperdir=" CHANGES ",workdir=" WORK ",userxattr";
  require(mount("overlay", NEW_ROOT, "overlay", MS_NOSUID | MS_NODEV, options) == 0, "mount the writable system");
  for (size_t i = 0; i < sizeof KEPT_MOUNTS / sizeof *KEPT_MOUNTS; i++) {
    char target[PATH_MAX];
    snprintf(target, sizeof target, "%s%s", NEW_ROOT, KEPT_MOUNTS[i]);
    require(mount(KEPT_MOUNTS[i], target, NULL, MS_BIND | MS_REC, NULL) == 0, "keep a mount in the writable system");
  }
  /* The kernel lets a namespace's root write some of its settings, and some of the guest's, with no capability. */
  protect(NEW_ROOT "/proc/sys");
  protect(NEW_ROOT "/proc/1");
  /* AppArmor's rules go by a file's path in the mount namespace, which chroot alone would not change. */
  require(chdir(NEW_ROOT) == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0, "move the writable system");
  require(chroot(".") == 0 && chdir("/") == 0, "enter the writable system");
}
