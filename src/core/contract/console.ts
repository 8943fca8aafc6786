// What the console's page and the api agree on. The page bundles this file, so it imports nothing.

export const CONSOLE_PATH = '/console';
export const SESSION_PATH = `${CONSOLE_PATH}/api/session`;
export const HOST_RULE_PATH = `${CONSOLE_PATH}/api/host-rule`;
export const FRAME_PATH = `${CONSOLE_PATH}/frame`;

/** This header carries the half of a session that the page holds. The other half is in a cookie. */
export const SESSION_HEADER = 'x-console-session';
export const ON_BEHALF_HEADER = 'x-on-behalf-of';

export interface SessionInfo {
  keyName: string;
  isAdmin: boolean;
}

export interface NewSession extends SessionInfo {
  pageToken: string;
}

/** This says whether a rule can be suggested for a host that a key was denied, and if not, why not. */
export type HostSuggestion = 'new' | 'allowed' | 'private' | 'no_room';

export interface HostRuleAdvice {
  rule: string;
  suggestion: HostSuggestion;
  /** An ask rule matches the host, so a person is asked even if `hosts` allows it. */
  askRule: string | null;
  /** These are the lines for the config file. They are null unless the suggestion is `new`. */
  yaml: string | null;
}
