/* Carries TCP connections over the guest's streams. The worker can connect to a port in the container, or accept a
 * connection that a program makes. Every socket here is on the container's loopback interface. */
#pragma once
#include <poll.h>

#include "wire.h"

void tunnel_open(uint32_t id, struct payload *request);
void tunnel_listen(uint32_t id);
void tunnel_accept(uint32_t id);
/* Forgets an ACCEPT that is waiting, and does not answer it. */
void tunnel_stop_accepting(void);

/* Fills one slot of the array for poll. */
void tunnels_prepare_poll(struct pollfd *slot);
void tunnels_handle_poll(const struct pollfd *slot);
