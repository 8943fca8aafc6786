/* Signals a process family: a process that the guest started (the leader), every process in its session, and all their
 * descendants. */
#pragma once
#include <sys/types.h>

#include "wire.h"

/* SIGKILL reaches the whole family, and any other signal reaches only the leader's process group. This works even if
 * the leader has already ended. */
void family_signal(struct payload *request);
void signal_family_of(pid_t leader, int signal);
