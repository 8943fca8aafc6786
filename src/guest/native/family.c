#include "family.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>

#include "proc_stat.h"

#define MAX_MEMBERS 8192
#define MAX_PASSES 64

static pid_t members[MAX_MEMBERS];
static int member_count;

static bool is_member(pid_t pid) {
  for (int i = 0; i < member_count; i++) {
    if (members[i] == pid) return true;
  }
  return false;
}

static bool belongs_to_family(pid_t pid, pid_t leader) {
  struct proc_stat process;
  if (!read_proc_stat(pid, &process)) return false;
  return pid == leader || process.session == leader || is_member(process.parent) || is_member(process.session);
}

/* Scans /proc once, and returns whether it found new members. Each is stopped as soon as it is found, so that none can
 * fork, or exit and leave its children to the guest, before the whole family is known. */
static bool stop_new_members(pid_t leader) {
  int previous_count = member_count;
  DIR *processes = opendir("/proc");
  for (const struct dirent *entry; processes && member_count < MAX_MEMBERS && (entry = readdir(processes));) {
    pid_t pid = atoi(entry->d_name);
    if (pid <= 1 || is_member(pid) || !belongs_to_family(pid, leader)) continue;
    kill(pid, SIGSTOP);
    members[member_count++] = pid;
  }
  if (processes) closedir(processes);
  return member_count > previous_count;
}

void family_signal(struct payload *request) {
  pid_t leader = (pid_t)(take_u32(request) & INT32_MAX);
  signal_family_of(leader, (int)take_u32(request));
}

void signal_family_of(pid_t leader, int signal) {
  if (leader <= 1) return;
  member_count = 0;
  if (signal == SIGKILL) {
    kill(-leader, SIGSTOP);
    for (int pass = 0; pass < MAX_PASSES && stop_new_members(leader); pass++) continue;
  }
  /* Just after the fork, the leader has no process group of its own yet. */
  if (kill(-leader, signal) < 0) kill(leader, signal);
  for (int i = 0; i < member_count; i++) kill(members[i], SIGKILL);
}
