/**
 * Erlang and Elixir share these variables. By default the VM starts threads for each of the host's cores, keeps them
 * spinning while they are idle, and writes a large file when it crashes.
 */
export const ERLANG_VM_ENV = {
  ERL_FLAGS: '+S {{cpus}}:{{cpus}} +SDcpu {{cpus}}:{{cpus}} +SDio 2 +sbwt none +sbwtdcpu none +sbwtdio none',
  ERL_CRASH_DUMP_SECONDS: '0',
};
