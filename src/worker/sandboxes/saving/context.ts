import type { SandboxLease, SandboxLeases } from '../../../core/store/sandbox-leases.js';
import type { VolumeRecords } from '../../../core/store/volume-records.js';
import type { TreeStore } from '../../../core/trees/tree-store.js';
import type { GuestClient } from '../../guest-client/guest.js';

/** All of a worker's sandboxes share these. */
export interface SavingStores {
  trees: TreeStore;
  leases: SandboxLeases;
  volumes: VolumeRecords;
}

/** This is what saving and restoring need to know of one sandbox. */
export interface SavingContext extends SavingStores {
  guest: GuestClient;
  lease: SandboxLease;
  owner: string;
  /** The files in these folders are saved. */
  folders: readonly string[];
  /** An honest guest cannot have more files than this, because they count as its memory. */
  maxBytes: number;
  /** Returns the key's quota of stored MiB. */
  storedMb(): number;
  /** Runs `work` with the sandbox's memory limit raised, as far as possible, for this many MiB of new files. */
  withMemoryFor<T>(newMb: number, work: () => Promise<T>): Promise<T>;
}
