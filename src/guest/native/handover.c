#include "handover.h"

#include <signal.h>

#include "family.h"
#include "hold.h"
#include "process.h"
#include "sinks.h"
#include "sources.h"
#include "tunnel.h"

/* A process that has ended can still have open streams, so there can be more to keep than there are processes. */
#define MAX_KEPT MAX_SOURCES
#define FIELDS_PER_PROCESS 4

static bool is_quiet;
static uint32_t kept_ids[MAX_KEPT];
static uint32_t kept_count;

void handover_quiesce(uint32_t id) {
  /* A signal or a timer may have continued a process since the worker held them for the save of the files. */
  processes_hold();
  is_quiet = true;
  send_result(id, 0);
}

void handover_continue(void) { is_quiet = false; }

bool handover_is_quiet(void) { return is_quiet; }

static bool is_kept(uint32_t id) {
  for (uint32_t i = 0; i < kept_count; i++) {
    if (id >= kept_ids[i] && id - kept_ids[i] <= STDERR_OFFSET) return true;
  }
  return false;
}

/* A process with no record is reaped as an orphan is, and nobody is told. */
static void forget_other_processes(void) {
  for (int i = 0; i < MAX_PROCESSES; i++) {
    struct process *process = &processes[i];
    if (!process->pid || is_kept(process->id)) continue;
    signal_family_of(process->pid, SIGKILL);
    close_pipes(process->fds);
    *process = (struct process){0};
  }
}

void handover_reattach(uint32_t id, struct payload *request) {
  kept_count = take_u32(request);
  if (kept_count > MAX_KEPT) fatal("too many processes are to be kept");
  for (uint32_t i = 0; i < kept_count; i++) kept_ids[i] = take_u32(request);
  forget_other_processes();
  sinks_keep_only(is_kept);
  sources_keep_only(is_kept);
  tunnel_stop_accepting();

  static uint8_t reply[MAX_KEPT * FIELDS_PER_PROCESS * sizeof(int64_t)];
  uint8_t *at = reply;
  for (uint32_t i = 0; i < kept_count; i++) {
    at = put_i64(at, process_by_id(kept_ids[i]) != NULL);
    at = put_i64(at, sink_backlog_bytes(kept_ids[i] + STDIN_OFFSET));
    at = put_i64(at, source_descriptor(kept_ids[i] + STDOUT_OFFSET) >= 0);
    at = put_i64(at, source_descriptor(kept_ids[i] + STDERR_OFFSET) >= 0);
  }
  send_frame(FRAME_INFO, id, reply, (size_t)(at - reply));
  is_quiet = false;
}
