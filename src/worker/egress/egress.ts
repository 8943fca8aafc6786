// Egress is how a container reaches the hosts that it is allowed. A container has no network interface but loopback,
// so its programs use an HTTP proxy that runs in the worker. This file holds what all of a worker's proxies share, and
// opens a gateway for each container. One connection takes this path through the folder:
//
// 1. A program finds the proxy through the variables from environment.ts, and connects to a loopback port on which the
//    guest (the container's PID 1) listens. The guest relays the connection to the worker over its own stdio.
// 2. gateway.ts accepts it, within the limits on connections, and metered-connection.ts counts its bytes.
// 3. proxy.ts reads the request, and chooses one of two routes.
//    - A CONNECT to a port other than 80, on a host for which the proxy sets no headers, becomes an opaque tunnel.
//      passthrough.ts checks the server name in its TLS handshake (client-hello.ts) before any byte is sent on.
//    - Everything else is read as HTTP by forwarder.ts, after TLS has been terminated if there are headers to set
//      (certificate-authority.ts). For each request, request-target.ts checks the URL and the Host header,
//      credentials.ts adds secrets (secret-reader.ts), and secret-masking.ts hides them in the reply, or in the frames
//      of a WebSocket (websocket.ts).
// 4. Both routes get their outbound socket from connections.ts, which first has guard.ts check the host name. Only then
//    does dialler.ts resolve the name, have guard.ts check each address, and connect (network-access.ts). Where the
//    proxy itself speaks TLS to the host, it verifies the certificate against trusted-roots.ts.
// 5. A check that fails yields an EgressRefusal (refusal.ts), which becomes the program's error response. Refusals and
//    closed connections go to the egress log through log-writer.ts.
import type { Config } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { GrantedNetwork } from '../../core/policy/network.js';
import type { EgressLog } from '../../core/store/egress-log.js';
import { messageOf, OperatorError } from '../../core/system/errors.js';
import type { Log } from '../../core/telemetry/log.js';
import type { Metrics } from '../../core/telemetry/metrics.js';
import type { GuestClient } from '../guest-client/guest.js';
import type { UsageMeter } from '../usage-meter.js';
import type { CertificateAuthority, ExportedAuthority } from './certificate-authority.js';
import { Dialler } from './dialler.js';
import { buildCaBundle } from './environment.js';
import { EgressGateway, type EgressSubject, type GatewayDependencies } from './gateway.js';
import type { HostApprover } from './guard.js';
import { EgressLogWriter } from './log-writer.js';
import type { NetworkAccess } from './network-access.js';
import { SecretReader } from './secret-reader.js';
import { readCertificates, TrustedRoots } from './trusted-roots.js';

export interface EgressOptions {
  config: CurrentConfig;
  /** Reads an environment variable that holds a secret. */
  readVariable(name: string): string | undefined;
  store: Pick<EgressLog, 'append'>;
  networkAccess: NetworkAccess;
  meter: Pick<UsageMeter, 'add'>;
  metrics: Metrics;
  log: Log;
}

/** Returns a message for each secret or file that the config names and that this process cannot read. */
export function findMissingEgressInputs(config: Config, readVariable: EgressOptions['readVariable']): string[] {
  const messages = new SecretReader(readVariable).findUnreadable(config);
  try {
    if (config.egress.caFile) readCertificates(config.egress.caFile);
  } catch (error) {
    messages.push(messageOf(error));
  }
  return messages;
}

export class Egress {
  private readonly dependencies: GatewayDependencies;
  private readonly roots: TrustedRoots;
  private authority: Promise<CertificateAuthority> | undefined;

  /** Throws an OperatorError if a secret or the CA file that the config names cannot be read. */
  constructor({ config, readVariable, store, networkAccess, meter, metrics, log }: EgressOptions) {
    const missing = findMissingEgressInputs(config(), readVariable);
    if (missing.length > 0) throw new OperatorError(missing.join('\n'));

    const secretReader = new SecretReader(readVariable);
    const settings = (): Config['egress'] => config().egress;
    this.roots = new TrustedRoots(() => settings().caFile);
    this.dependencies = {
      config,
      secretReader,
      log,
      workerClients: new Set(),
      dialler: new Dialler({ settings, networkAccess, roots: this.roots, secretReader, log }),
      logWriter: new EgressLogWriter({ store, retention: settings, meter, metrics, log }),
      authority: () => this.loadAuthority(),
    };
  }

  /** The worker's own connections on a caller's behalf go through this too, and so pass the same checks of addresses. */
  get dialler(): Dialler {
    return this.dependencies.dialler;
  }

  /** Throws an OperatorError if one of the granted secrets cannot be read now. */
  checkSecretsReadable(network: GrantedNetwork): void {
    const { config, secretReader } = this.dependencies;
    for (const secret of config().secrets.values()) {
      if (network.secrets.includes(secret.name)) secretReader.headerFor(secret);
    }
  }

  /** Starts a proxy for one container. The caller must close the gateway. */
  async openGateway(
    guest: Pick<GuestClient, 'listen' | 'accept' | 'readFile' | 'lost'>,
    network: GrantedNetwork,
    subject: EgressSubject,
    approver?: HostApprover,
    ownAuthority?: CertificateAuthority,
  ): Promise<EgressGateway> {
    const authority = ownAuthority
      ? async (): Promise<CertificateAuthority> => ownAuthority
      : this.dependencies.authority;
    // A sandbox always trusts the authority, because it can be given a secret long after its programs have
    // read the variables that name the CA bundle.
    const mayTerminateTls = subject.sandboxId !== null || network.secrets.length > 0;
    let extraRootsPem = this.roots.operatorPem;
    if (mayTerminateTls) extraRootsPem += (await authority()).pem;

    const [port, caBundle] = await Promise.all([
      guest.listen(),
      extraRootsPem ? buildCaBundle(guest, extraRootsPem) : undefined,
    ]);
    return new EgressGateway(
      network,
      subject,
      { guest, port, caBundle, approver },
      { ...this.dependencies, authority },
    );
  }

  /** Returns an authority for one sandbox, which can be saved with its memory. */
  async loadOwnAuthority(saved: ExportedAuthority | undefined): Promise<CertificateAuthority> {
    const module = await import('./certificate-authority.js');
    return saved
      ? module.CertificateAuthority.import(saved)
      : module.CertificateAuthority.create({ isExportable: true });
  }

  /** The module is imported on first use, because most workers never need it. */
  private loadAuthority(): Promise<CertificateAuthority> {
    this.authority ??= import('./certificate-authority.js').then((module) => module.CertificateAuthority.create());
    return this.authority;
  }
}
