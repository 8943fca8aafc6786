// Parses the names of registries, and of the images in them, as Docker writes them.
import { z } from 'zod';
import { type Destination, parseDestination } from './hosts.js';

const DOCKER_HUB = 'docker.io';
const DOCKER_HUB_ALIASES = ['index.docker.io', 'registry-1.docker.io', 'registry.hub.docker.com'];
const DOCKER_HUB_API = 'registry-1.docker.io';
const PATH_PART = '[a-z0-9]+(?:(?:\\.|_{1,2}|-+)[a-z0-9]+)*';
const REFERENCE = new RegExp(`^(${PATH_PART}(?:/${PATH_PART})*)(?::(\\w[\\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$`);
const MAX_REFERENCE_LENGTH = 512;

export interface Registry {
  /** This is the host, and any port, as an image's name has them. */
  name: string;
  destination: Destination;
  isSecure: boolean;
}

export interface ImageReference {
  /** This is a registry's `name`. */
  registry: string;
  repository: string;
  /** This is a digest if the name has one, and otherwise a tag. */
  version: string;
}

function registryNameOf(authority: string): string {
  const name = authority.toLowerCase();
  return DOCKER_HUB_ALIASES.includes(name) ? DOCKER_HUB : name;
}

export const registrySchema = z.string().transform((text, context): Registry => {
  const [, scheme, authority = ''] = /^(?:(https?):\/\/)?([^/]+)\/?$/i.exec(text.trim()) ?? [];
  const name = registryNameOf(authority);
  const isSecure = scheme?.toLowerCase() !== 'http';
  const destination = parseDestination(name === DOCKER_HUB ? DOCKER_HUB_API : name, isSecure ? 443 : 80);
  if (destination) return { name, destination, isSecure };
  context.addIssue("must be a registry's host, such as docker.io, or http://HOST:PORT for one with no TLS.");
  return z.NEVER;
});

/** Returns undefined for a text that names no image. */
export function parseImageReference(text: string): ImageReference | undefined {
  if (text.length > MAX_REFERENCE_LENGTH) return undefined;
  const trimmed = text.trim();
  const authority = /^([^/]*[.:][^/]*|localhost)\//i.exec(trimmed)?.[1];
  const [, path, tag, digest] = REFERENCE.exec(authority ? trimmed.slice(authority.length + 1) : trimmed) ?? [];
  if (!path || (authority && !parseDestination(authority, 443))) return undefined;
  const registry = registryNameOf(authority ?? DOCKER_HUB);
  const repository = registry === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path;
  return { registry, repository, version: digest ?? tag ?? 'latest' };
}
