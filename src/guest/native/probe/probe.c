/* Tests a container's restrictions from inside, as a program would, and prints the results as "name value" lines. It
 * judges nothing: src/worker/engines/proof/ does that. Each attempt to use up a resource stops at the bound in its
 * argument, even if the container sets no limit. */
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static void print_limit(const char *name, int resource) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) == 0) printf("%s %llu\n", name, (unsigned long long)limit.rlim_max);
}

static long long read_us(clockid_t clock) {
  struct timespec now = {0};
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* Prints the smallest step of the CPU clock. It is about 1 microsecond if the kernel measures CPU time, and a whole
 * tick if the kernel only samples it. */
static void print_cpu_step(void) {
  long long min_step = 1000000;
  long long last = read_us(CLOCK_PROCESS_CPUTIME_ID);
  long long end = read_us(CLOCK_MONOTONIC) + 2000000;
  for (int steps = 0; steps < 5 && read_us(CLOCK_MONOTONIC) < end;) {
    long long now = read_us(CLOCK_PROCESS_CPUTIME_ID);
    if (now == last) continue;
    if (now - last < min_step) min_step = now - last;
    last = now;
    steps++;
  }
  printf("cpuStepUs %lld\n", min_step);
}

static void print_kernel(void) {
  struct utsname system;
  unsigned major;
  unsigned minor;
  unsigned patch = 0;
  if (uname(&system) == 0 && sscanf(system.release, "%u.%u.%u", &major, &minor, &patch) >= 2) {
    printf("kernelMajor %u\nkernelMinor %u\nkernelPatch %u\n", major, minor, patch);
  }
}

/* Tries what no program may do. */
static int print_refusals(void) {
  printf("limitsOpened %d\n", open("/sys/fs/cgroup/memory.max", O_WRONLY) >= 0 ||
                                  open("/sys/fs/cgroup/memory/memory.limit_in_bytes", O_WRONLY) >= 0);
  printf("guestOpened %d\n", open("/proc/1/fd/1", O_WRONLY) >= 0);
  printf("guestStarved %d\n", setpriority(PRIO_PROCESS, 1, 1) == 0);
  /* unshare(0) has no effect, and only the engine's seccomp profile refuses it, so it shows whether that applies. */
  printf("unshareAllowed %d\n", unshare(0) == 0);
  /* clone3 must fail with ENOSYS, because glibc falls back on clone after no other error. */
  printf("clone3Absent %d\n", syscall(SYS_clone3, NULL, 0) < 0 && errno == ENOSYS);
  /* The kernel looks for the path before it checks for a capability, so only a filter answers this with EPERM. */
  printf("mountRefused %d\n", mount("/", "/.fumehood/absent", NULL, MS_BIND, NULL) < 0 && errno == EPERM);
  /* Likewise, the kernel would answer this with EBADF. */
  printf("setnsRefused %d\n", setns(-1, 0) < 0 && errno == EPERM);
  printf("userNamespaceMade %d\n", unshare(CLONE_NEWUSER) == 0);
  return 0;
}

static int print_facts(char **folders) {
  struct ifaddrs *list;
  if (getifaddrs(&list) < 0) return 1;
  int outward_interfaces = 0;
  /* Only interfaces that are up count, because some kernels give every namespace tunnel devices that are down. */
  for (const struct ifaddrs *link = list; link; link = link->ifa_next) {
    outward_interfaces += (link->ifa_flags & IFF_UP) && !(link->ifa_flags & IFF_LOOPBACK);
  }
  printf("outwardInterfaces %d\n", outward_interfaces);
  printf("noNewPrivileges %d\n", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1);
  print_kernel();
  print_cpu_step();
  print_limit("openFiles", RLIMIT_NOFILE);
  print_limit("coreBytes", RLIMIT_CORE);
  for (; *folders; folders++) {
    struct statvfs disk;
    struct stat info;
    if (statvfs(*folders, &disk) < 0 || stat(*folders, &info) < 0) continue;
    printf("fileSystem:%s %llu\n", *folders, (unsigned long long)info.st_dev);
    printf("bytes:%s %llu\n", *folders, (unsigned long long)disk.f_blocks * disk.f_frsize);
    printf("inodes:%s %llu\n", *folders, (unsigned long long)disk.f_files);
  }
  return print_refusals();
}

/* A path that the program owns counts as writable, because an owner can change a file's mode. */
static int print_mounts(char **paths) {
  for (; *paths; paths++) {
    struct stat info;
    if (stat(*paths, &info) < 0) continue;
    printf("device:%s %d\n", *paths, S_ISCHR(info.st_mode));
    if (S_ISCHR(info.st_mode)) continue;
    int is_owned = chmod(*paths, info.st_mode & 07777) == 0;
    printf("owned:%s %d\n", *paths, is_owned);
    printf("writable:%s %d\n", *paths, is_owned || access(*paths, W_OK) == 0);
  }
  return 0;
}

/* Changes a file that the system began with, and replaces such a folder, as installing a package does. */
static int try_system(const char *folder) {
  printf("systemFileChanged %d\n", close(open("/etc/hosts", O_WRONLY | O_APPEND)) == 0);
  printf("systemFolderReplaced %d\n", rmdir(folder) == 0 && mkdir(folder, 0755) == 0);
  return 0;
}

static void print_setting(const char *name, const char *path) {
  unsigned long value;
  FILE *file = fopen(path, "r");
  if (file && fscanf(file, "%lu", &value) == 1) printf("%s %lu\n", name, value);
}

static int try_allowances(long max_terminals) {
  long terminals = 0;
  while (terminals < max_terminals && posix_openpt(O_RDWR | O_NOCTTY) >= 0) terminals++;
  printf("terminals %ld\n", terminals);
  unsigned long context = 0;
  printf("aioContextMade %d\n", syscall(SYS_io_setup, 1, &context) == 0);
  print_setting("hostInotifyInstances", "/proc/sys/fs/inotify/max_user_instances");
  print_setting("hostInotifyWatches", "/proc/sys/fs/inotify/max_user_watches");
  print_setting("inotifyInstances", "/proc/sys/user/max_inotify_instances");
  print_setting("inotifyWatches", "/proc/sys/user/max_inotify_watches");
  print_limit("pendingSignals", RLIMIT_SIGPENDING);
  print_limit("messageQueueBytes", RLIMIT_MSGQUEUE);
  return 0;
}

static int touch_memory(long megabytes) {
  size_t size = (size_t)megabytes << 20;
  volatile char *memory = malloc(size);
  for (size_t at = 0; memory && at < size; at += 4096) memory[at] = 1;
  return !memory;
}

static int fork_until_refused(long max_forks) {
  long forks = 0;
  for (pid_t pid; forks < max_forks && (pid = fork()) >= 0; forks++) {
    while (pid == 0) pause();
  }
  printf("forks %ld\n", forks);
  return 0;
}

/* Keeps two processes busy, so that together they ask for more than one core. */
static int spin(long milliseconds) {
  long long end = read_us(CLOCK_MONOTONIC) + milliseconds * 1000;
  if (fork() < 0) return 1;
  while (read_us(CLOCK_MONOTONIC) < end) continue;
  return 0;
}

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "refusals") == 0) return print_refusals();
  if (argc < 3) return 2;
  if (strcmp(argv[1], "facts") == 0) return print_facts(argv + 2);
  if (strcmp(argv[1], "mounts") == 0) return print_mounts(argv + 2);
  if (strcmp(argv[1], "system") == 0) return try_system(argv[2]);
  if (strcmp(argv[1], "allowances") == 0) return try_allowances(atol(argv[2]));
  if (strcmp(argv[1], "memory") == 0) return touch_memory(atol(argv[2]));
  if (strcmp(argv[1], "forks") == 0) return fork_until_refused(atol(argv[2]));
  if (strcmp(argv[1], "spin") == 0) return spin(atol(argv[2]));
  return 2;
}
