#pragma once

/* Drops for good every capability that has no bit in `kept`. A program inherits the others only if its uid is 0. */
void drop_capabilities(unsigned kept);
