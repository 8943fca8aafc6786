// Keeps a proved fork server running for one API key and one template. The forks of a server share its address layout and
// its hash seed, so a server never serves two keys, and is replaced often.
import { messageOf } from '../../core/system/errors.js';
import { bootContainer } from '../engines/boot.js';
import { type Container, type ContainerSpec, EngineError, type ForkServer, type Launcher } from '../engines/engine.js';
import type { InterpreterCommand } from '../executions/waiting-interpreter.js';
import { proveFork } from './fork-proof.js';
import type { WarmContainer } from './warm-container.js';

/** A server's successor starts when it has made this many forks, or is this old. It serves until that is proved. */
const MAX_FORKS = 1000;
const MAX_AGE_MS = 60_000;
/** A server has failed when this many containers in a row get no fork. */
const MAX_MISSING_FORKS = 3;

/** Starts a server and proves it. */
export type StartForkServer = () => Promise<ForkServer>;

/** Returns undefined if the launcher or the interpreter can't have a fork server. */
export function forkServerStarter(
  { startForkServer }: Launcher,
  spec: ContainerSpec,
  command: InterpreterCommand | undefined,
): StartForkServer | undefined {
  const language = command?.spec.forkServer;
  if (!startForkServer || !command || !language) return undefined;
  return async () => {
    const server = await startForkServer(spec, { ...command, env: { ...command.env, ...language.env } });
    try {
      const { container, guest } = await bootContainer(server, spec);
      await proveFork(guest, command, language.proofProgram).finally(container.destroy);
      return server;
    } catch (error) {
      await server.close();
      throw new EngineError(`${messageOf(error)} The server's log: ${await server.ended}`);
    }
  };
}

export class ForkSource {
  /** This says why the source makes no more forks. It is undefined until a server fails. */
  failure: unknown;

  private server: ForkServer | undefined;
  private forkCount = 0;
  private missingForks = 0;
  private startedAt = 0;
  private replacing: Promise<void> | undefined;
  private isClosed = false;

  /** `onChange` is called when the source becomes ready, or fails. */
  constructor(
    private readonly startServer: StartForkServer,
    private readonly onChange: () => void,
  ) {
    this.replaceServer();
  }

  get isReady(): boolean {
    return this.server !== undefined && this.failure === undefined;
  }

  /** Starts a container with a fork in it. */
  readonly start = async (): Promise<Container> => {
    if (!this.server) throw new EngineError('The fork server is not ready.');
    this.forkCount++;
    if (this.forkCount >= MAX_FORKS || performance.now() - this.startedAt >= MAX_AGE_MS) this.replaceServer();
    return this.server.start();
  };

  /** Call this with each container that `start` has made. A server can stay alive, and yet make no forks. */
  async watch(container: WarmContainer): Promise<void> {
    const { server } = this;
    const fault = await findForkFault(container);
    if (server !== this.server) return;
    if (fault !== undefined) this.missingForks++;
    else if (await container.waiting?.ready) this.missingForks = 0;
    if (this.missingForks >= MAX_MISSING_FORKS) this.fail(new EngineError(`The fork server makes no forks. ${fault}`));
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.replacing;
    await this.retire(this.server);
  }

  private replaceServer(): void {
    if (this.replacing || this.isClosed) return;
    this.replacing = this.startServer()
      .then((server) => this.switchTo(server))
      .catch((error: unknown) => this.fail(error))
      .finally(() => {
        this.replacing = undefined;
      });
  }

  private switchTo(server: ForkServer): Promise<void> {
    const previous = this.server;
    this.server = server;
    this.forkCount = 0;
    this.missingForks = 0;
    this.startedAt = performance.now();
    void server.ended.then((cause) => {
      if (this.server === server && !this.isClosed) this.fail(new EngineError(`The fork server has ended. ${cause}`));
    });
    this.onChange();
    return this.retire(previous);
  }

  /** If the removal fails, the worker's reaper removes what is left. */
  private async retire(server: ForkServer | undefined): Promise<void> {
    await server?.close().catch(() => {});
  }

  private fail(error: unknown): void {
    this.failure ??= error;
    this.onChange();
  }
}

/** Returns why the container has no fork. Returns undefined if it has one, or was removed before that could be told. */
async function findForkFault(container: WarmContainer): Promise<string | undefined> {
  try {
    await container.prepared;
    const isMissing = !(await container.waiting?.ready) && !container.booted?.guest.lost;
    return isMissing ? 'No fork reached the container.' : undefined;
  } catch (error) {
    return messageOf(error);
  }
}
