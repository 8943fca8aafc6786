#include "view.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "../confine/require.h"
#include "devices.h"

#define IMAGE "/image"
#define LAYERS "/layers"
#define VIEW "/view"
#define GUEST_FOLDER "/.fumehood"
#define READ_ONLY (MS_RDONLY | MS_NOSUID | MS_NODEV)

static const struct {
  const char *name;
  unsigned major;
  unsigned minor;
} HARMLESS_DEVICES[] = {
    {"null", 1, 3}, {"zero", 1, 5}, {"full", 1, 7}, {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0},
};

static const char *const DEVICE_LINKS[][2] = {
    {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"}, {"stderr", "/proc/self/fd/2"},
    {"fd", "/proc/self/fd"},      {"ptmx", "pts/ptmx"},
};

static void make_folder(const char *path) { require(mkdir(path, 0755) == 0 || errno == EEXIST, "make a folder"); }

static void make_read_only(const char *path, unsigned long flags) {
  require(mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | flags, NULL) == 0, "make a mount read-only");
}

/* `path` is absolute, and is made below the working directory. */
static void make_folder_with_parents(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
    *slash = 0;
    make_folder(path + 1);
    *slash = '/';
  }
  make_folder(path + 1);
}

/* The disk can't be written, so mount points that it lacks are made in an overlay. */
static void mount_image(char **folders) {
  make_folder(IMAGE);
  make_folder(VIEW);
  require(mount(IMAGE_DEVICE, *folders ? IMAGE : VIEW, "erofs", READ_ONLY, NULL) == 0, "mount the image");
  if (!*folders) return;
  make_folder(LAYERS);
  make_folder(LAYERS "/changes");
  make_folder(LAYERS "/work");
  const char *options = "lowerdir=" IMAGE ",upperdir=" LAYERS "/changes,workdir=" LAYERS "/work";
  require(mount("overlay", VIEW, "overlay", 0, options) == 0 && chdir(VIEW) == 0, "mount an overlay on the image");
  for (char **folder = folders; *folder; folder++) make_folder_with_parents(*folder);
  make_read_only(VIEW, READ_ONLY);
}

static void make_devices(void) {
  require(mount("tmpfs", VIEW "/dev", "tmpfs", MS_NOSUID, "mode=0755") == 0 && chdir(VIEW "/dev") == 0, "mount /dev");
  for (size_t i = 0; i < sizeof HARMLESS_DEVICES / sizeof *HARMLESS_DEVICES; i++) {
    dev_t device = makedev(HARMLESS_DEVICES[i].major, HARMLESS_DEVICES[i].minor);
    require(mknod(HARMLESS_DEVICES[i].name, S_IFCHR | 0666, device) == 0, "make a device");
  }
  for (size_t i = 0; i < sizeof DEVICE_LINKS / sizeof *DEVICE_LINKS; i++) {
    require(symlink(DEVICE_LINKS[i][1], DEVICE_LINKS[i][0]) == 0, "make a link in /dev");
  }
  make_folder("pts");
  make_folder("shm");
  make_folder("mqueue");
  make_read_only(VIEW "/dev", MS_RDONLY | MS_NOSUID);
}

void enter_view(char **folders) {
  mount_image(folders);
  require(mount(GUEST_FOLDER, VIEW GUEST_FOLDER, NULL, MS_BIND, NULL) == 0, "mount the guest");
  make_read_only(VIEW GUEST_FOLDER, READ_ONLY);
  make_devices();
  require(mount("proc", VIEW "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0, "mount /proc");
  require(chdir(VIEW) == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0, "move the view");
  require(chroot(".") == 0 && chdir("/") == 0, "enter the view");
}
