/* Starting, signalling, timing and reaping processes. */
#pragma once
#include "wire.h"

void process_spawn(uint32_t id, struct payload *request);
void process_resume(uint32_t id, struct payload *request);
void process_signal(uint32_t id, int signal);
void process_resize(uint32_t id, struct payload *request);
/* Collects every child that has ended, orphans too. */
void processes_reap(void);
/* Kills what is overdue, and returns the next deadline. */
int64_t processes_enforce_deadlines(void);
