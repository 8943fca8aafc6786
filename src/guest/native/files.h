/* The worker's file requests. The guest carries them out with the same rights as the program, and no more. */
#pragma once
#include "wire.h"

/* Writes a file, and creates any missing parent folders. */
void file_write(uint32_t id, struct payload *request);
void file_make_folder(uint32_t id, struct payload *request);
void file_read(uint32_t id, struct payload *request);
/* Lists one folder without following links. If it has more entries than the limit, E2BIG follows those sent. */
void file_list(uint32_t id, struct payload *request);
/* Removes a file, or a whole tree of any depth. A missing path is not an error. */
void file_remove(uint32_t id, struct payload *request);
/* This does the work of `file_remove`, and returns 0 or an errno. */
int remove_tree(const char *path);
void file_stat(uint32_t id, struct payload *request);
void file_rename(uint32_t id, struct payload *request);
void file_read_link(uint32_t id, struct payload *request);
void file_make_link(uint32_t id, struct payload *request);
/* Replies with the bytes in use on the file system that holds the path. */
void file_space(uint32_t id, struct payload *request);
