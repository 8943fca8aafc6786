/* The frames that a worker and its guest exchange. src/worker/guest-client/protocol.ts is the worker's end.
 *
 * A frame is a header (u32 payload length, u8 type, u32 id) and a payload. Integers are big-endian. A text, such as a
 * path, is a u32 length, the bytes, and a NUL. A list is a u32 count and that many texts. The worker chooses every
 * id. */
#pragma once

#define PROTOCOL_VERSION 8
#define FRAME_HEADER_BYTES 9
#define MAX_REQUEST_BYTES (1024 * 1024)
#define CHUNK_BYTES (64 * 1024)
/* This many bytes of one stream may be in flight before its reader must grant more credit. */
#define WINDOW_BYTES (256 * 1024)
/* As the size of a stream's head, or as the limit of a READ, this asks for all the bytes, however many there are. */
#define UNBOUNDED 0xffffffffu

/* The comment beside each type gives its payload. */
enum frame_type {
  /* Both ends send these, for a stream. */
  FRAME_DATA = 1,   /* bytes */
  FRAME_END = 2,    /* from the guest, unless it ends an export: i64 count of all the bytes it read */
  FRAME_CREDIT = 3, /* u32 count of further bytes that may be sent */

  /* The worker sends these. */
  FRAME_SPAWN = 16,  /* u32 flags, timeout ms, head bytes, tail bytes, CPU ms, stack MiB; cwd; argv list; env list;
                      * for a terminal, u32 columns, rows */
  FRAME_SIGNAL = 17, /* u32 signal */
  FRAME_WRITE = 18,  /* u32 mode, which may have WRITE_TRUE_TIME; path. DATA and END follow */
  FRAME_READ = 19,   /* u32 max bytes; path */
  FRAME_LIST = 20,   /* u32 max entries; path */
  FRAME_REMOVE = 21, /* path */
  FRAME_MKDIR = 22,  /* u32 mode, which is also applied to an existing folder; path, ending in a slash */
  FRAME_RESUME = 23, /* u32 id of a waiting process, timeout ms, head bytes, tail bytes. Answered as SPAWN is */
  FRAME_CLOSE = 24,  /* nothing. Ends the stream with this id now, if it is still open */
  FRAME_RESIZE = 25, /* u32 columns, rows, for the terminal of the process with this id */
  FRAME_SIGNAL_FAMILY = 26, /* u32 pid, signal. Not answered */
  FRAME_STAT = 27,   /* path */
  FRAME_RENAME = 28, /* path; new path. Creates the new path's missing parents */
  FRAME_SPACE = 29,  /* path */
  FRAME_WATCH = 30,  /* nothing. Opens a stream of inotify events */
  FRAME_WATCH_ADD = 31, /* u32 id of that stream; folder. Answered by STARTED, with the watch's number */
  FRAME_TUNNEL = 48, /* u32 port. After DONE, its streams have the ids of a process's stdin and stdout */
  FRAME_LISTEN = 49, /* nothing. Opens a free port on loopback, unless one is open. Answered by STARTED, with the port */
  FRAME_ACCEPT = 50, /* nothing. Answered as TUNNEL is, once a program has connected to that port. One at a time */
  FRAME_READ_LINK = 51, /* path. Answered by INFO, with the link's own text */
  FRAME_MAKE_LINK = 52, /* path; the link's text. Creates the path's missing parents */
  FRAME_HOLD = 53,    /* nothing. Answered once every process has stopped, or after a second of trying */
  FRAME_RELEASE = 54, /* nothing. The processes that HOLD stopped go on */
  FRAME_EXPORT = 55,  /* u32 flags, area; base, which is cut from each path; list of roots; list of folders not to enter;
                       * the id of the first new pack; the sorted ids of usable packs. Opens a stream of tree.h's records */
  FRAME_IMPORT = 56,  /* u32 flags, area; base, which is put before each path. DATA with tree.h's records and END follow */
  /* The next four are for a guest whose memory is saved and restored: see handover.h. */
  FRAME_GREET = 57,    /* nothing. Answered by HELLO */
  FRAME_QUIESCE = 58,  /* nothing. After DONE, the guest sends nothing unasked until CONTINUE or REATTACH */
  FRAME_CONTINUE = 59, /* nothing. Not answered */
  FRAME_REATTACH = 60, /* u32 count, and that many ids of processes. Answered by INFO */

  /* The guest sends these. */
  FRAME_HELLO = 32,   /* u32 protocol version */
  FRAME_DONE = 33,    /* nothing */
  FRAME_FAILED = 34,  /* u32 errno */
  FRAME_STARTED = 35, /* u32 pid */
  FRAME_EXITED = 36,  /* see report_exit in reaper.c */
  FRAME_TAIL = 37,    /* bytes from the end of a stream that ran past its head */
  FRAME_ENTRY = 38,   /* u32 mode, i64 size, i64 mtime ns, then the name */
  FRAME_INFO = 39,    /* see file_stat and file_space in files.c */
};

/* Each stream of a process has the process's id plus one of these offsets. The last two streams are descriptors 3 and 4
 * of a waiting process. */
enum { STDIN_OFFSET = 1, STDOUT_OFFSET, STDERR_OFFSET, GATE_OFFSET, READY_OFFSET };

enum spawn_flag {
  /* The process has the container to itself. A signal for it goes to every process, and when it ends, all the others
   * are killed. */
  SPAWN_EXCLUSIVE = 1,
  /* The process's stderr goes into the same pipe as its stdout, so their order is kept. */
  SPAWN_MERGE_OUTPUT = 2,
  /* The process is started before its program arrives. It says on descriptor 4 that it is ready, and then waits on
   * descriptor 3, the gate. Until RESUME, only the ready stream is open. RESUME ends this id with DONE, gives the
   * process a new id, opens its other streams and starts its clocks. */
  SPAWN_WAITING = 4,
  /* The process's three standard streams are one terminal, which the worker reads as stdout. */
  SPAWN_TERMINAL = 8,
  /* No process is started: the container's fork takes its place, and the command is ignored. See fork.h. */
  SPAWN_FORKED = 16,
};

/* With this bit in the mode of a WRITE, the file keeps the real time of the write. Without it, the time is set a second
 * back: see backdate in sinks.c. */
#define WRITE_TRUE_TIME 0x10000
