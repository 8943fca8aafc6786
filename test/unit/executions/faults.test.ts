import { expect, it, vi } from 'vitest';
import { BUILT_TEMPLATES } from '../../../src/core/config/template.js';
import { createLog } from '../../../src/core/telemetry/log.js';
import { EngineError } from '../../../src/worker/engines/engine.js';
import { reportFault } from '../../../src/worker/executions/faults.js';

it.each([
  ['python', 1],
  [BUILT_TEMPLATES, 0],
])("has the engine proved again after a failure with %s only if the image is the operator's", (template, calls) => {
  const onEngineFailure = vi.fn();
  const result = reportFault(
    { template, log: createLog('silent'), context: { onEngineFailure } },
    new EngineError('No.'),
  );
  expect(result.outcome.error?.code).toBe('engine_failed');
  expect(onEngineFailure).toHaveBeenCalledTimes(calls);
});
