import { messageOf } from '../../core/system/errors.js';
import { GuestClient } from '../guest-client/guest.js';
import { type Container, type ContainerSpec, EngineError, type Launcher } from './engine.js';

/** A container is booted once its guest has answered on the stream. */
export interface BootedContainer {
  container: Container;
  guest: GuestClient;
}

export async function bootContainer(launcher: Pick<Launcher, 'start'>, spec: ContainerSpec): Promise<BootedContainer> {
  const container = await launcher.start(spec);
  try {
    return { container, guest: await GuestClient.connect(container.stream) };
  } catch (error) {
    const diagnosis = await container.diagnose().catch(() => undefined);
    // If the removal fails too, the worker's reaper removes the container later.
    await container.destroy().catch(() => {});
    throw new EngineError(`The guest did not start. ${messageOf(error)} ${diagnosis?.guestLog ?? ''}`.trim());
  }
}
