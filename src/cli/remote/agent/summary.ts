// Puts an agent's changes and denied hosts into words. Every name here was chosen by the agent, and stays plain text.
import type { AgentEvent, ChangeWarning, DeniedHost, FileChange } from '../../../client/agents/types.js';
import { formatArgv, toVisibleText } from '../../../core/system/visible-text.js';

const MAX_LINES_PER_LIST = 40;
const LETTERS: Record<FileChange['kind'], string> = { added: 'A', modified: 'M', deleted: 'D', renamed: 'R' };
/** The gravest come last, where a long list can't push them off the screen. */
const WARNING_ORDER: readonly ChangeWarning['code'][] = ['ignored', 'executable', 'auto_run', 'link', 'unsafe'];

const DENIAL_CAUSES: Partial<Record<DeniedHost['reason'], string>> = {
  no_rule: "the key's policy lacks it",
  not_requested: 'this agent was not given it',
  not_approved: 'a person denied it',
  no_answer: 'nobody answered in time',
  private_address: "its address is private, and not in the key's privateRanges",
};

function showPath(path: string): string {
  return formatArgv([path]);
}

function describeChange({ kind, path, oldPath, isBinary, addedLines, removedLines }: FileChange): string {
  const name = oldPath === null ? showPath(path) : `${showPath(oldPath)} -> ${showPath(path)}`;
  const counts = [addedLines > 0 ? `+${addedLines}` : [], removedLines > 0 ? `-${removedLines}` : []].flat().join(' ');
  return `  ${LETTERS[kind]}  ${name}  ${isBinary ? 'binary' : counts}`.trimEnd();
}

function withRestCounted(lines: readonly string[], maxLines: number): string[] {
  const rest = `  and ${lines.length - maxLines} more, which "fumehood agent apply --dry-run" lists`;
  return lines.length > maxLines ? [...lines.slice(0, maxLines), rest] : [...lines];
}

/** Each kind of warning has a list of its own, with the files nearest the root first, so that a flood hides little. */
function describeWarnings(changes: readonly FileChange[], maxLines: number): string[] {
  const byDepth = changes.toSorted((a, b) => a.path.split('/').length - b.path.split('/').length);
  return WARNING_ORDER.flatMap((code) => {
    const lists = new Map<string, string[]>();
    for (const { path, warnings } of byDepth) {
      for (const { message } of warnings.filter((warning) => warning.code === code)) {
        const kind = code === 'auto_run' ? message : code;
        const lines = lists.get(kind) ?? [];
        lines.push(`  ${showPath(path)}: ${code === 'unsafe' ? 'UNSAFE: ' : ''}${toVisibleText(message)}`);
        lists.set(kind, lines);
      }
    }
    return [...lists.values()].flatMap((lines) => withRestCounted(lines, maxLines));
  });
}

export function summarizeChanges(changes: readonly FileChange[], maxLines: number = MAX_LINES_PER_LIST): string {
  if (changes.length === 0) return 'fumehood: No file has changed.';
  const total = (field: 'addedLines' | 'removedLines'): number =>
    changes.reduce((sum, change) => sum + change[field], 0);
  const files = changes.length === 1 ? '1 file has' : `${changes.length} files have`;
  const warnings = describeWarnings(changes, maxLines);
  return [
    `fumehood: ${files} changed, +${total('addedLines')} -${total('removedLines')}`,
    ...withRestCounted(changes.map(describeChange), maxLines),
    ...(warnings.length > 0 ? ['fumehood: Read these with care:', ...warnings] : []),
  ].join('\n');
}

function causeOf({ reason }: DeniedHost): string {
  return DENIAL_CAUSES[reason] ?? `${reason}, which docs/network.md explains`;
}

function nameOf({ host }: DeniedHost): string {
  return host === null ? 'other hosts' : toVisibleText(host);
}

export function describeDenial(denial: DeniedHost): string {
  return `Denied ${nameOf(denial)}: ${causeOf(denial)}.`;
}

export function describeApproval({ id, hosts, commands }: Extract<AgentEvent, { type: 'approval' }>): string {
  const subject = [...hosts.map(toVisibleText), ...commands.map(formatArgv)].join(', ');
  return `${subject} waits for a person. Answer in the console, or with: fumehood approvals approve ${id}`;
}

export function summarizeDenials(denials: readonly DeniedHost[]): string {
  const lines = denials.map((denial) => {
    const { rule, reason, count } = denial;
    const times = count === 1 ? 'once' : `${count} times`;
    const flag = `--allow-host ${formatArgv([rule ?? ''])}`;
    const remedy =
      reason === 'no_rule' ? `add ${JSON.stringify(rule)} to the key's hosts, and pass ${flag}` : `pass ${flag}`;
    return `  ${nameOf(denial)}, ${times}: ${causeOf(denial)}.${rule === null ? '' : ` To allow it, ${remedy}`}`;
  });
  return ['fumehood: These hosts were denied:', ...lines].join('\n');
}
