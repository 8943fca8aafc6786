// The coding agents that `fumehood agent setup` knows. Each entry becomes a template on `base`, which an operator can
// edit afterwards. The client loads this file too, so it imports nothing.

export interface ModelProvider {
  host: string;
  /** The agent reads its key from the variable of this name, which is also the secret's name in the config file. */
  secret: string;
  header: string;
}

export const MODEL_PROVIDERS = {
  anthropic: { host: 'api.anthropic.com', secret: 'ANTHROPIC_API_KEY', header: 'x-api-key' },
  openai: { host: 'api.openai.com', secret: 'OPENAI_API_KEY', header: 'authorization' },
  google: { host: 'generativelanguage.googleapis.com', secret: 'GEMINI_API_KEY', header: 'x-goog-api-key' },
} as const satisfies Record<string, ModelProvider>;
export type ProviderName = keyof typeof MODEL_PROVIDERS;

export const PACKAGE_HOSTS: readonly string[] = ['registry.npmjs.org', 'pypi.org', 'files.pythonhosted.org'];

export interface ReadyAgent {
  /** This is the name of both the agent's program and its template. */
  name: string;
  title: string;
  /** The first provider is the default. */
  providers: readonly [ProviderName, ...ProviderName[]];
  /** These are fields of the template. The variables and files turn off prompts, and calls to hosts that are not granted. */
  template: { npm?: string[]; pip?: string[]; env?: Record<string, string>; files?: Record<string, string> };
  /** With these flags, the program carries on with its last conversation. */
  resumeFlags?: readonly string[];
}

const CODEX_CONFIG = `approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
model_provider = "fumehood"

[model_providers.fumehood]
name = "OpenAI"
base_url = "https://api.openai.com/v1"
env_key = "OPENAI_API_KEY"

[projects."/workspace"]
trust_level = "trusted"

[analytics]
enabled = false

[features]
plugins = false
`;

export const READY_AGENTS: readonly ReadyAgent[] = [
  {
    name: 'pi',
    title: 'Pi',
    providers: ['anthropic', 'openai', 'google'],
    template: {
      npm: ['@earendil-works/pi-coding-agent@1.11.0'],
      env: { PI_OFFLINE: '1' },
      files: { '.pi/agent/settings.json': '{"defaultProjectTrust": "always"}' },
    },
    resumeFlags: ['--continue'],
  },
  {
    name: 'claude',
    title: 'Claude Code',
    providers: ['anthropic'],
    template: {
      npm: ['@anthropic-ai/claude-code@2.1.358'],
      env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1', CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1' },
      files: {
        '.claude.json':
          '{"hasCompletedOnboarding": true, "projects": {"/workspace": {"hasTrustDialogAccepted": true}}}',
        '.claude/settings.json':
          '{"permissions": {"defaultMode": "bypassPermissions"}, "skipDangerousModePermissionPrompt": true}',
      },
    },
    resumeFlags: ['--continue'],
  },
  {
    name: 'codex',
    title: 'Codex',
    providers: ['openai'],
    template: { npm: ['@openai/codex@0.177.4'], files: { '.codex/config.toml': CODEX_CONFIG } },
  },
  {
    name: 'gemini',
    title: 'Gemini CLI',
    providers: ['google'],
    template: {
      npm: ['@google/gemini-cli@0.72.0'],
      env: { GEMINI_CLI_TRUST_WORKSPACE: 'true' },
      files: {
        '.gemini/settings.json':
          '{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}, ' +
          '"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}',
      },
    },
    resumeFlags: ['--resume', 'latest'],
  },
  {
    name: 'opencode',
    title: 'OpenCode',
    providers: ['anthropic', 'openai'],
    template: {
      npm: ['opencode-ai@1.19.5'],
      env: { OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_AUTOUPDATE: '1' },
    },
    resumeFlags: ['--continue'],
  },
  {
    name: 'mini',
    title: 'mini-swe-agent',
    providers: ['anthropic'],
    template: {
      // With litellm 1.115, the agent fails as it counts what a call has cost.
      pip: ['mini-swe-agent==2.4.6', 'litellm==1.108.36'],
      env: {
        MSWEA_CONFIGURED: 'true',
        LITELLM_LOCAL_MODEL_COST_MAP: 'True',
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: 'True',
      },
    },
  },
];

export function findReadyAgent(name: string): ReadyAgent | undefined {
  return READY_AGENTS.find((agent) => agent.name === name);
}
