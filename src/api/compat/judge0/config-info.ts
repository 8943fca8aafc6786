// Describes this deployment in the terms of Judge0's configuration. Its Python SDK needs every one of these keys.
import { policyOf } from '../../../core/config/config.js';
import { resolveLimits } from '../../../core/contract/limits.js';
import { templateLimits } from '../../../core/planning/plan.js';
import type { Services } from '../../services.js';
import { withinMaximums } from '../own-defaults.js';
import { MAX_EXTRACT_KB } from './additional-files.js';
import { DEFAULT_LIMITS, MAX_RUNS } from './request.js';

export const MAX_BATCH_SIZE = 20;

export function configInfoFor(keyName: string, services: Services): object {
  const config = services.config();
  const anyHost = { cpus: Infinity, memoryMb: Infinity };
  const { defaults, max } = templateLimits({ limits: {} }, config, anyHost, policyOf(config, keyName));
  const { cpuMs, outputBytes } = withinMaximums(DEFAULT_LIMITS, keyName, services);
  const maxCpuSeconds = (max.cpuMs ?? max.timeoutMs) / 1000;
  return {
    maintenance_mode: false,
    use_docs_as_homepage: false,
    enable_wait_result: true,
    enable_command_line_arguments: true,
    enable_submission_delete: true,
    enable_additional_files: true,
    enable_batched_submissions: true,
    enable_compiler_options: false,
    allowed_languages_for_compile_options: [],
    enable_callbacks: false,
    callbacks_max_tries: 0,
    callbacks_timeout: 0,
    enable_network: false,
    allow_enable_network: false,
    redirect_stderr_to_stdout: false,
    enable_per_process_and_thread_time_limit: false,
    allow_enable_per_process_and_thread_time_limit: false,
    enable_per_process_and_thread_memory_limit: false,
    allow_enable_per_process_and_thread_memory_limit: false,
    cpu_time_limit: cpuMs / 1000,
    max_cpu_time_limit: maxCpuSeconds,
    cpu_extra_time: 0,
    max_cpu_extra_time: maxCpuSeconds - cpuMs / 1000,
    wall_time_limit: resolveLimits({ cpuMs }, defaults, max).timeoutMs / 1000,
    max_wall_time_limit: max.timeoutMs / 1000,
    memory_limit: Math.min(defaults.memoryMb, max.memoryMb) * 1024,
    max_memory_limit: max.memoryMb * 1024,
    stack_limit: Math.min(defaults.stackMb, max.stackMb) * 1024,
    max_stack_limit: max.stackMb * 1024,
    max_processes_and_or_threads: Math.min(defaults.pids, max.pids),
    max_max_processes_and_or_threads: max.pids,
    max_file_size: Math.floor(outputBytes / 1024),
    max_max_file_size: Math.floor(max.outputBytes / 1024),
    number_of_runs: 1,
    max_number_of_runs: MAX_RUNS,
    max_queue_size: config.quotas.eachKey.queuedExecutions,
    max_extract_size: MAX_EXTRACT_KB,
    max_submission_batch_size: MAX_BATCH_SIZE,
    submission_cache_duration: 0,
  };
}
