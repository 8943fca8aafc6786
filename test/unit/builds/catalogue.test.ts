import { expect, it, vi } from 'vitest';
import { Catalogue } from '../../../src/api/templates/catalogue.js';
import { DEFAULT_CONFIG } from '../../../src/core/config/config.js';

it("puts a caller's own template before an extra language's, and after any other of the operator's", async () => {
  const catalogue = new Catalogue({}, {}, {}, () => DEFAULT_CONFIG);
  const own = { name: "the caller's" };
  vi.spyOn(catalogue, 'findBuilt').mockImplementation(async (_caller, name) => (name === 'php' ? undefined : own));
  const found = await Promise.all(['ruby', 'php', 'go'].map((name) => catalogue.find({}, name)));
  expect(found.map(({ name }) => name)).toEqual(["the caller's", 'php', 'go']);
});
