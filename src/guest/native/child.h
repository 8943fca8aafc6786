/* The steps that a new process takes between fork and exec. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct launch {
  const char *cwd;
  char **argv;
  /* These NAME=value pairs are added to the image's environment, and override it. */
  char **env;
  /* These become the program's descriptors 0, 1, 2 and so on. Each must have a higher number than the one it becomes,
   * and report_fd must be above fd_count, so that moving one never overwrites another. */
  const int *fds;
  int fd_count;
  /* If this is 0, the program has the same limit on its stack as the guest. */
  uint32_t stack_mb;
  /* If this is set, descriptor 0 is a terminal, and becomes the program's controlling terminal. */
  bool has_terminal;
  /* The child writes its errno to this descriptor if the program cannot be started. */
  int report_fd;
};

/* Sets the umask and the variables that every program inherits. */
void set_up_inherited_state(void);
/* The highest score makes the kernel kill the program, and not the guest, when memory runs out. */
void raise_oom_score(void);
/* The child's signals stay blocked until exec_program has reset the handling that it inherited from the guest. */
pid_t fork_with_signals_blocked(void);
_Noreturn void exec_program(const struct launch *launch);
