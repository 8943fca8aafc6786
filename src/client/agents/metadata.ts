// What an agent's sandbox remembers of how it was made. It is kept in the sandbox's metadata and not in its files,
// because the agent must not be able to change it.
import { z } from 'zod';

const NAME = 'fumehood.agent';

const settingsSchema = z.object({
  checkout: z.string(),
  /** Commands run in this folder of the workspace. */
  subfolder: z.string(),
  label: z.string(),
  secrets: z.array(z.string()),
  pauseAfterMs: z.number(),
});
export type AgentSettings = z.infer<typeof settingsSchema>;

export function toMetadata(settings: AgentSettings): Record<string, string> {
  return { [NAME]: JSON.stringify(settings) };
}

export function parseJsonAs<T>(schema: z.ZodType<T>, text: string): T | undefined {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Returns undefined for a sandbox that is not an agent's. */
export function fromMetadata(metadata: Record<string, string>): AgentSettings | undefined {
  return parseJsonAs(settingsSchema, metadata[NAME] ?? '');
}
