/* The records in which a tree of files leaves and enters a container. src/core/trees/records.ts is the worker's end, and
 * describes how they are stored.
 *
 * A record is a header (u32 payload length, u8 type) and a payload, with fields as in protocol.h. Entries come depth
 * first, and in the order of their names' bytes. */
#pragma once
#include <stdint.h>

#define RECORD_HEADER_BYTES 5
#define MAX_RECORD_PAYLOAD_BYTES (72 * 1024)
#define BLOCK_BYTES (64 * 1024)
#define PACK_BYTES (4 * 1024 * 1024)
#define HASH_BYTES 16
#define USER_XATTR_PREFIX "user."
/* A pack's id is the id of the draft that wrote it, and a u32 number. */
#define DRAFT_ID_BYTES 12
#define PACK_ID_BYTES 16
/* These are the fields of a BLOCK that come before its content. */
#define BLOCK_FIELDS_BYTES 48
/* This much of a tree may be in flight before its reader must grant more credit. */
#define TREE_WINDOW_BYTES (2 * 1024 * 1024)

enum record_type {
  RECORD_ENTRY = 1,     /* u32 kind, mode; i64 size; mtime and atime, each i64 s and u32 ns; path; a link's target */
  RECORD_XATTR = 2,     /* name; then the value. It belongs to the latest entry, as the next two do */
  RECORD_BLOCK = 3,     /* i64 offset in the file; u32 length; hash; pack's id; u32 offset in the pack; content, if any */
  RECORD_IDENTITY = 4,  /* i64 device, inode */
  RECORD_SUMMARY = 5,   /* the hash of all entries without their content, and the hash with it. It ends an export */
  RECORD_REMOVE = 6,    /* as ENTRY. The import fails with ESTALE unless what is at the path is still as described */
  RECORD_OVERWRITE = 7, /* as REMOVE, but the file stays, and the next entry is written into it */
  RECORD_KNOWN = 8,     /* as BLOCK, with no content. It tells the guest where content that it has is stored now */
};

/* As a root, this stands for a writable system. Its entries are only those that differ from the image. */
#define SYSTEM_ROOT "/"

/* A WHITEOUT removes whatever the image has at its path. A new entry for that path may follow it. */
enum entry_kind { KIND_FOLDER = 1, KIND_FILE, KIND_SYMLINK, KIND_HARD_LINK, KIND_FIFO, KIND_WHITEOUT };

enum export_flag {
  /* Only the SUMMARY is sent. */
  EXPORT_SUMMARY_ONLY = 1,
  /* No file is opened, so only the first hash of the SUMMARY means anything. */
  EXPORT_SHALLOW = 2,
  /* Every process is stopped, so the guest can lend itself the permission to read a file or a folder unnoticed. */
  EXPORT_HELD = 4,
  /* An IDENTITY follows each entry of a file. */
  EXPORT_IDENTITIES = 8,
  /* A file is cut only at multiples of BLOCK_BYTES, and each block of zeros is left out. The same content then gives the
   * same blocks, wherever its holes are and whatever the kernel says of them. */
  EXPORT_WHOLE_BLOCKS = 16,
};

enum import_flag {
  /* Each entry takes the place of whatever is at its path, but a folder is merged with a folder. */
  IMPORT_REPLACES = 1,
  /* With IMPORT_REPLACES, this only removes what is in each entry's way, and makes nothing. */
  IMPORT_ONLY_CLEARS = 2,
};

/* Where a block's content is in storage. */
struct location {
  uint8_t pack[PACK_ID_BYTES];
  uint32_t offset;
};
