// Lets one worker build an image while the others wait to fetch it. A claim only saves work: if it is lost, both build.
import type { ImageIdentity, ImageRecords } from '../../../core/store/image-records.js';

const CLAIM_TTL_MS = 15_000;
const RENEW_INTERVAL_MS = 5000;
/** A claim outlasts its build until the image is stored, but by no more than this. */
const MAX_STORING_MS = 15 * 60_000;

interface Claim {
  image: ImageIdentity;
  renewal: NodeJS.Timeout;
  deadline: number;
}

export class BuildClaims {
  /** The key is the image's name. */
  private readonly claims = new Map<string, Claim>();

  constructor(
    private readonly records: Pick<ImageRecords, 'claimBuild'>,
    private readonly worker: string,
  ) {}

  /** Runs `build` and returns its result, or returns undefined at once if another worker has the claim. */
  async buildIfFirst(image: ImageIdentity, build: () => Promise<string>): Promise<string | undefined> {
    await this.end(image.name);
    if (!(await this.records.claimBuild(image, this.worker, CLAIM_TTL_MS))) return undefined;
    const renew = (): void => {
      if (performance.now() > claim.deadline) void this.end(image.name);
      else this.records.claimBuild(image, this.worker, CLAIM_TTL_MS).catch(() => {});
    };
    const claim: Claim = { image, renewal: setInterval(renew, RENEW_INTERVAL_MS).unref(), deadline: Infinity };
    this.claims.set(image.name, claim);
    try {
      const digest = await build();
      claim.deadline = performance.now() + MAX_STORING_MS;
      return digest;
    } catch (error) {
      await this.end(image.name);
      throw error;
    }
  }

  /** Call this when the image has been stored, or will not be. A build that is still under way keeps its claim. */
  async endIfBuilt({ name, inputs }: Pick<ImageIdentity, 'name' | 'inputs'>): Promise<void> {
    const claim = this.claims.get(name);
    if (claim?.image.inputs === inputs && claim.deadline < Infinity) await this.end(name);
  }

  async endAllBuilt(): Promise<void> {
    for (const { image } of [...this.claims.values()]) await this.endIfBuilt(image);
  }

  private async end(name: string): Promise<void> {
    const claim = this.claims.get(name);
    if (!claim) return;
    this.claims.delete(name);
    clearInterval(claim.renewal);
    await this.records.claimBuild(claim.image, this.worker, 0).catch(() => {});
  }
}
