// Lists the other templates that a request could use, so that the hint for a missing package can say which one has it.
import { type Config, isBuiltOnFirstUse } from '../config/config.js';
import type { Policy } from '../config/policy.js';
import type { Packages, Template } from '../config/template.js';
import { Problem } from '../contract/problems.js';
import type { ExecutionRequest } from '../contract/request.js';
import { grantNetwork } from '../policy/network.js';
import { whyTemplateDenied } from '../policy/templates.js';
import type { Toolchain } from './toolchain.js';

/** Maps the name of each template that a worker can serve to the packages that its image is known to have. */
export type InstalledPackages = ReadonlyMap<string, Packages>;

export interface OtherTemplate {
  name: string;
  /** The packages in its image or, if it is not installed, those that its recipe would put there. */
  packages: Packages;
  isInstalled: boolean;
  isBuiltOnFirstUse: boolean;
}

/**
 * Returns the templates that would accept this request from this key. Installed ones come first, and within each of
 * those two groups the templates meant for sandboxes come last.
 */
export function findOtherTemplates(
  request: ExecutionRequest,
  toolchain: Toolchain,
  config: Config,
  policy: Policy,
  installed: InstalledPackages,
): OtherTemplate[] {
  const { language } = toolchain;
  const hasLanguage = ({ languages }: Template): boolean => !language || languages.includes(language);
  const isNetworkGranted = (template: Template): boolean => {
    try {
      grantNetwork(undefined, template, policy, config);
      return true;
    } catch (error) {
      if (error instanceof Problem) return false;
      throw error;
    }
  };
  return [...config.templates.values()]
    .filter(
      (template) =>
        template !== toolchain.template && !whyTemplateDenied(template, policy) && isNetworkGranted(template),
    )
    .filter((template) => request.command || hasLanguage(template))
    .sort((a, b) => Number(a.sandbox !== undefined) - Number(b.sandbox !== undefined))
    .map((template) => ({
      name: template.name,
      packages: installed.get(template.name) ?? template.packages,
      isInstalled: installed.has(template.name),
      isBuiltOnFirstUse: isBuiltOnFirstUse(template, config),
    }))
    .sort((a, b) => Number(b.isInstalled) - Number(a.isInstalled));
}
