/* Files, reached with the program's own rights and no more. */
#pragma once
#include "wire.h"

/* Makes the folders above the file too. */
void file_write(uint32_t id, struct payload *request);
void file_make_folder(uint32_t id, struct payload *request);
void file_read(uint32_t id, struct payload *request);
/* One folder, without following links. E2BIG after the entries if it has more. */
void file_list(uint32_t id, struct payload *request);
/* A whole tree, of any depth. A missing path is no error. */
void file_remove(uint32_t id, struct payload *request);
void file_stat(uint32_t id, struct payload *request);
void file_rename(uint32_t id, struct payload *request);
void file_read_link(uint32_t id, struct payload *request);
void file_make_link(uint32_t id, struct payload *request);
/* Of the file system that holds the path. */
void file_space(uint32_t id, struct payload *request);
