// The parts of E2B's API that we don't have. Each answers 501, because an SDK would read a 404 as "no such sandbox".
import type { FastifyInstance } from 'fastify';
import { unsupportedError } from '../../../core/contract/e2b/errors.js';

interface UnsupportedFeature {
  feature: string;
  alternative?: string;
  urls: string[];
}

const UNSUPPORTED_FEATURES: UnsupportedFeature[] = [
  {
    feature: 'managing secrets through the api',
    alternative: "The operator defines them in Fumehood's config file.",
    urls: ['/secrets', '/secrets/*'],
  },
  {
    feature: 'this call for templates',
    alternative:
      'Build them with `Template.build` of a current SDK. Only the operator can share one, or choose the default.',
    urls: ['/templates', '/templates/*', '/v2/templates/*', '/default-templates'],
  },
  {
    feature: "a sandbox's system logs",
    urls: ['/sandboxes/:sandboxID/logs', '/v2/sandboxes/:sandboxID/logs'],
  },
];

export function registerUnsupportedRoutes(app: FastifyInstance): void {
  for (const { feature, alternative, urls } of UNSUPPORTED_FEATURES) {
    const refuse = async (): Promise<never> => {
      throw unsupportedError(feature, alternative);
    };
    // The hook refuses the request before its body is read, so that a body that is large or not JSON gets this error
    // too.
    for (const url of urls) app.all(url, { schema: { hide: true }, onRequest: refuse }, refuse);
  }
}
