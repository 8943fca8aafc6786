/* A shell that sees its job stop would put it in the background. So a process is stopped only once its parent has
 * stopped, and it is continued before its parent. */
#include "hold.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"
#include "proc_stat.h"

/* A sandbox may have no more processes than this. */
#define MAX_HELD 8192
/* A parent that is blocked in the kernel, as in vfork, does not stop. Its children wait for that no longer than this. */
#define MAX_ORDERLY_US 250000
#define MAX_TOTAL_US 1000000
#define PASS_PAUSE_US 200

static pid_t held[MAX_HELD];
static int held_count;

static bool is_held(pid_t pid) {
  for (int i = 0; i < held_count; i++) {
    if (held[i] == pid) return true;
  }
  return false;
}

static bool is_stopped(char state) { return state == 'T' || state == 't'; }

static bool has_parent_stopped(const struct proc_stat *child) {
  struct proc_stat parent;
  return child->parent <= 1 || !read_proc_stat(child->parent, &parent) || is_stopped(parent.state);
}

/* Scans /proc once, and returns whether any process was still running. */
static bool stop_more(bool is_orderly) {
  bool is_any_running = false;
  DIR *folder = opendir("/proc");
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    pid_t pid = atoi(entry->d_name);
    struct proc_stat process;
    if (pid <= 1 || !read_proc_stat(pid, &process) || is_stopped(process.state)) continue;
    /* A zombie never stops, but it is signalled all the same, because it can have threads that still run. */
    if (process.state != 'Z') is_any_running = true;
    bool is_new = !is_held(pid);
    if ((is_new && held_count == MAX_HELD) || (is_orderly && !has_parent_stopped(&process))) continue;
    kill(pid, SIGSTOP);
    if (is_new) held[held_count++] = pid;
  }
  if (folder) closedir(folder);
  return is_any_running;
}

void processes_hold(void) {
  int64_t began_at = now_us();
  while (stop_more(now_us() - began_at < MAX_ORDERLY_US) && now_us() - began_at < MAX_TOTAL_US) usleep(PASS_PAUSE_US);
}

void processes_release(void) {
  while (held_count > 0) kill(held[--held_count], SIGCONT);
}
