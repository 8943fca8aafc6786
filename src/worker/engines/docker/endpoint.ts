// Finds the daemon as the docker command does. dockerode knows nothing of contexts.

import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { socketHostOf } from '../../../core/system/hostname.js';
import { EngineError } from '../engine.js';
import { readContextHost, readDockerConfig } from './config-file.js';

export interface DockerSettings {
  host: string | undefined;
  context: string | undefined;
  /** This is usually ~/.docker. */
  configDir: string;
  certDir: string | undefined;
  tlsVerify: boolean;
}

export interface Endpoint {
  /** Error messages name the daemon by this address. */
  url: string;
  address: { socketPath: string } | { host: string; port: number };
  tls?: { ca?: Buffer; cert?: Buffer; key?: Buffer };
}

const DEFAULT_PORT = { plain: 2375, tls: 2376 };

export function findEndpoint(settings: DockerSettings): Endpoint {
  if (settings.host) {
    const certDir = settings.certDir ?? settings.configDir;
    return parseEndpoint(settings.host, settings.tlsVerify ? certDir : undefined);
  }
  const context = settings.context ?? readDockerConfig(settings.configDir).currentContext;
  if (!context || context === 'default') return parseEndpoint('unix:///var/run/docker.sock', undefined);

  const contextId = createHash('sha256').update(context).digest('hex');
  const url = readContextHost(settings.configDir, contextId);
  if (url === undefined) {
    throw new EngineError(`The Docker context "${context}" does not exist. See: docker context ls`);
  }
  const certDir = join(settings.configDir, 'contexts', 'tls', contextId, 'docker');
  return parseEndpoint(url, existsSync(certDir) ? certDir : undefined);
}

/** A TCP endpoint uses TLS if there is a `certDir`. */
function parseEndpoint(url: string, certDir: string | undefined): Endpoint {
  const socketPath = /^(?:unix|npipe):\/\/(.+)$/.exec(url)?.[1];
  if (socketPath) return { url, address: { socketPath } };

  const [, host, port] = /^(?:tcp:\/\/)?(\[[^\]]+\]|[^:/@]+)(?::(\d+))?\/?$/.exec(url) ?? [];
  if (!host) {
    throw new EngineError(
      `The Docker address ${url} is not supported. Use unix:// or tcp://, or run the worker on the engine's machine.`,
    );
  }
  const defaultPort = certDir ? DEFAULT_PORT.tls : DEFAULT_PORT.plain;
  const address = { host: socketHostOf(host), port: Number(port ?? defaultPort) };
  if (!certDir) return { url, address };
  const read = (name: string): Buffer | undefined =>
    existsSync(join(certDir, name)) ? readFileSync(join(certDir, name)) : undefined;
  return { url, address, tls: { ca: read('ca.pem'), cert: read('cert.pem'), key: read('key.pem') } };
}
