/* A TCP connection to a server inside the container. It can reach nothing but loopback. */
#pragma once
#include "wire.h"

void tunnel_open(uint32_t id, struct payload *request);
