/* A process that we started, with all that came of it: its session, and whatever still descends from that. */
#pragma once
#include "wire.h"

/* The leader may have ended. SIGKILL reaches the whole family, and any other signal the leader's group. */
void family_signal(struct payload *request);
