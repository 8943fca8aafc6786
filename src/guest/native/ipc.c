#include "ipc.h"

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

/* Each INFO call gives the highest index in use, and each STAT_ANY the id at an index. */
void ipc_clear(void) {
  union {
    struct shmid_ds shm;
    struct msqid_ds msg;
    struct semid_ds sem;
  } scratch;
  for (int index = shmctl(0, SHM_INFO, &scratch.shm); index >= 0; index--)
    shmctl(shmctl(index, SHM_STAT_ANY, &scratch.shm), IPC_RMID, 0);
  for (int index = msgctl(0, MSG_INFO, &scratch.msg); index >= 0; index--)
    msgctl(msgctl(index, MSG_STAT_ANY, &scratch.msg), IPC_RMID, 0);
  for (int index = semctl(0, 0, SEM_INFO, &scratch.sem); index >= 0; index--)
    semctl(semctl(index, 0, SEM_STAT_ANY, &scratch.sem), 0, IPC_RMID);
}
