/* The frames between a worker and its guest. ../protocol.ts is the other end.
 *
 * A frame is a header (u32 payload length, u8 type, u32 id) and a payload. Integers are big-endian.
 * A text is a u32 length, the bytes, and a NUL. The worker chooses every id. */
#pragma once

#define PROTOCOL_VERSION 3
#define HEADER_BYTES 9
#define MAX_REQUEST_BYTES (1024 * 1024)
#define CHUNK_BYTES (64 * 1024)
/* How much of one stream may be in flight before its reader grants more. */
#define WINDOW_BYTES (256 * 1024)
/* As a stream's head or a file's most bytes: all of it, however long. */
#define UNBOUNDED 0xffffffffu

enum frame_type {
  /* Both ways, for a stream. */
  FRAME_DATA = 1,   /* bytes */
  FRAME_END = 2,    /* from the guest: i64 count of all the bytes it read */
  FRAME_CREDIT = 3, /* u32 count of further bytes that may be sent */

  /* From the worker. */
  FRAME_SPAWN = 16,  /* u32 flags, timeout ms, head bytes, tail bytes; cwd; argv list; env list; for a terminal, u32 columns, rows */
  FRAME_SIGNAL = 17, /* u32 signal */
  FRAME_WRITE = 18,  /* u32 mode, which may have WRITE_TRUE_TIME; path. DATA and END follow */
  FRAME_READ = 19,   /* u32 most bytes; path */
  FRAME_LIST = 20,   /* u32 most entries; path */
  FRAME_REMOVE = 21, /* path */
  FRAME_MKDIR = 22,  /* u32 mode, which one that exists gets too; path, ending in a slash */
  FRAME_RESUME = 23, /* u32 id of a held process, timeout ms, head bytes, tail bytes. Answered as SPAWN is */
  FRAME_CLOSE = 24,  /* nothing. Ends the stream with this id now, if it is still open */
  FRAME_RESIZE = 25, /* u32 columns, rows, for the terminal of the process with this id */
  FRAME_SIGNAL_FAMILY = 26, /* u32 pid, signal. Not answered */
  FRAME_STAT = 27,   /* path */
  FRAME_RENAME = 28, /* path; new path. Makes the folders above that */
  FRAME_SPACE = 29,  /* path */
  FRAME_WATCH = 30,  /* nothing. Opens a stream of inotify events */
  FRAME_WATCH_ADD = 31, /* u32 id of that stream; folder. Answered by STARTED, with the watch's number */
  FRAME_TUNNEL = 48, /* u32 port. After DONE, its streams have the ids of a process's stdin and stdout */
  FRAME_LISTEN = 49, /* nothing. Opens a free port on loopback. Answered by STARTED, with its number */
  FRAME_ACCEPT = 50, /* nothing. Answered as TUNNEL is, once a program has connected to that port. One at a time */
  FRAME_READ_LINK = 51, /* path. Answered by INFO, with the link's own text */
  FRAME_MAKE_LINK = 52, /* path; the link's text. Makes the folders above the path */

  /* From the guest. */
  FRAME_HELLO = 32,   /* u32 protocol version */
  FRAME_DONE = 33,    /* nothing */
  FRAME_FAILED = 34,  /* u32 errno */
  FRAME_STARTED = 35, /* u32 pid */
  FRAME_EXITED = 36,  /* see report_exit in process.c */
  FRAME_TAIL = 37,    /* bytes from the end of a stream that ran past its head */
  FRAME_ENTRY = 38,   /* u32 mode, i64 size, i64 mtime ns, then the name */
  FRAME_INFO = 39,    /* see file_stat and file_space in files.c */
};

/* The streams of a process with id N. The last two are a held one's descriptors 3 and 4. */
enum { STDIN_OFFSET = 1, STDOUT_OFFSET, STDERR_OFFSET, GATE_OFFSET, READY_OFFSET };

enum spawn_flag {
  /* The process stands for the whole container: signals reach everything, and its end ends everything. */
  SPAWN_EXCLUSIVE = 1,
  /* Its stderr joins its stdout, in order. */
  SPAWN_MERGE_OUTPUT = 2,
  /* It is started ahead of need, to say on descriptor 4 that it is ready and to wait on 3. Only the ready
   * stream is open. RESUME ends this id with DONE, and gives it a new one, its other streams and its clocks. */
  SPAWN_HELD = 4,
  /* Its three streams are one terminal, which the worker reads as stdout. */
  SPAWN_TERMINAL = 8,
};

/* The file keeps the time of the write. Without this it is set a second back: see sinks.c. */
#define WRITE_TRUE_TIME 0x10000
