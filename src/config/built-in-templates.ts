import { bash } from '../languages/bash.js';
import { javascript } from '../languages/javascript.js';
import { python } from '../languages/python.js';
import { packageFile } from '../system/package-files.js';
import type { Recipe, Template } from './template.js';

type Entry = Pick<Template, 'name' | 'description' | 'languages'> &
  Partial<Pick<Template, 'env' | 'limits' | 'essential'>>;

function builtIn(entry: Entry, parent?: Template): Template {
  const context = packageFile(`deploy/images/${entry.name}`);
  const recipe: Recipe = {
    name: entry.name,
    kind: 'dockerfile',
    dockerfile: `${context}/Dockerfile`,
    context,
    parent: parent?.recipe,
  };
  return { env: {}, limits: {}, essential: false, ...entry, recipe };
}

export const GUEST_RECIPE: Recipe = {
  name: 'guest',
  kind: 'dockerfile',
  dockerfile: packageFile('deploy/images/guest/Dockerfile'),
  context: packageFile('src/guest'),
  only: ['native', 'drivers', 'etc'],
};

export const BUILT_IN_TEMPLATES: readonly Template[] = [
  builtIn({ name: 'python', description: 'Python with pytest.', languages: [python, bash], essential: true }),
  builtIn({ name: 'node', description: 'Node.js with npm.', languages: [javascript, bash], essential: true }),
  builtIn({
    name: 'bash',
    description: 'Bash with the GNU tools, jq, bc and zip.',
    languages: [bash],
    essential: true,
  }),
];
