#include "resident_pages.h"

#include <stdint.h>
#include <sys/mman.h>

#include "../confine/require.h"

#define POPULATE_READ 22
#define POPULATE_WRITE 23
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_FILE (1ULL << 61)
#define MAX_RANGES 16384
#define PAGEMAP_BATCH 512

struct range {
  uintptr_t start;
  uintptr_t end;
  int advice;
};

static struct range ranges[MAX_RANGES];
static size_t range_count;

static void add_page(uintptr_t start, uintptr_t end, int advice) {
  struct range *last = range_count ? &ranges[range_count - 1] : NULL;
  if (last && last->end == start && last->advice == advice) {
    last->end = end;
    return;
  }
  errno = ENOMEM;
  require(range_count < MAX_RANGES, "list the interpreter's pages");
  ranges[range_count++] = (struct range){start, end, advice};
}

/* The pagemap has one entry for each page of the address space. */
static void note_mapping(int pagemap, uintptr_t start, uintptr_t end, bool is_writable) {
  const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
  uint64_t entries[PAGEMAP_BATCH];
  for (size_t index = 0; start + index * page_bytes < end; index++) {
    uintptr_t page = start + index * page_bytes;
    if (index % PAGEMAP_BATCH == 0) {
      off_t offset = (off_t)(page / page_bytes * sizeof *entries);
      require(pread(pagemap, entries, sizeof entries, offset) > 0, "read the interpreter's pages");
    }
    uint64_t entry = entries[index % PAGEMAP_BATCH];
    if (!(entry & PAGE_IS_PRESENT)) continue;
    if (entry & PAGE_IS_FILE) add_page(page, page + page_bytes, POPULATE_READ);
    else if (is_writable) add_page(page, page + page_bytes, POPULATE_WRITE);
  }
}

void resident_pages_note(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  int pagemap = open("/proc/self/pagemap", O_RDONLY);
  require(maps && pagemap >= 0, "read the interpreter's mappings");
  uintptr_t start;
  uintptr_t end;
  char access[5];
  unsigned long inode;
  while (fscanf(maps, "%lx-%lx %4s %*s %*s %lu%*[^\n]", &start, &end, access, &inode) == 4) {
    bool is_writable = access[1] == 'w';
    errno = EBUSY;
    require(!is_writable || access[3] == 'p', "serve forks, because a library has shared memory");
    /* What is neither writable nor a file is the kernel's own, such as the vDSO. */
    if (access[0] == 'r' && (is_writable || inode != 0)) note_mapping(pagemap, start, end, is_writable);
  }
  fclose(maps);
  close(pagemap);
  /* A length of 0 changes nothing, and shows whether the kernel knows the call. */
  require(madvise(NULL, 0, POPULATE_READ) == 0, "serve forks, which needs Linux 5.14");
}

void resident_pages_take(void) {
  /* A range fails if the server has freed it since, or has kept it from its forks. Nothing is shared then either. */
  for (size_t i = 0; i < range_count; i++) {
    madvise((void *)ranges[i].start, ranges[i].end - ranges[i].start, ranges[i].advice);
  }
}
