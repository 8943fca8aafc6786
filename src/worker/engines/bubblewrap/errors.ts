import { messageOf } from '../../../core/system/errors.js';
import { EngineError } from '../engine.js';

/** Turns any failure of `work` into an `EngineError`. `action` completes "The engine could not …". */
export async function withEngineErrors<T>(action: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof EngineError) throw error;
    throw new EngineError(`The engine could not ${action}: ${messageOf(error)}`);
  }
}
