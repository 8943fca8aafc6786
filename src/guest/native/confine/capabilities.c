#include "capabilities.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "require.h"

void drop_capabilities(unsigned kept) {
  for (unsigned long capability = 0; prctl(PR_CAPBSET_READ, capability, 0UL, 0UL, 0UL) >= 0; capability++) {
    if (capability < 32 && kept & 1U << capability) continue;
    require(prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0, "empty the bounding set");
  }
  /* Emptying the inheritable set also empties the ambient set. */
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{.effective = kept, .permitted = kept}};
  require(syscall(SYS_capset, &header, sets) == 0, "drop capabilities");
}
