/* A fork would share the server's heap until it wrote to it, and would map its libraries only as it used them. Its
 * container would then be charged less memory than for a new interpreter, and a program could fit in one and not in the
 * other. So each fork takes its own copy of all that the server has in memory, before its program arrives. */
#pragma once

/* Notes which pages the server has. Exits if it has memory that it would share with its forks, or if the kernel is too old. */
void resident_pages_note(void);
/* Copies or maps those pages in a fork. */
void resident_pages_take(void);
