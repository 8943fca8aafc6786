// `fumehood approvals`, with which the operator answers the requests that ask rules hold.
import { Command } from 'commander';
import type { Redis } from 'ioredis';
import { type Approval, denialSchema } from '../core/contract/approval.js';
import { parseOrThrowProblem } from '../core/contract/validation.js';
import { ApiKeyStore } from '../core/store/api-keys.js';
import { type Answer, Approvals } from '../core/store/approvals.js';
import { redisKeys } from '../core/store/keyspace.js';
import { requestOfRecord } from '../core/store/planned-execution.js';
import { withStoreErrors } from '../core/store/redis.js';
import { printToStderr, printToStdout } from '../core/system/terminal.js';
import { formatArgv, toVisibleText } from '../core/system/visible-text.js';
import type { Settings } from '../server/settings.js';
import { openObjectStore } from '../server/wiring.js';
import { withEndedExecutions, withRedis } from './with-redis.js';

const PAGE_SIZE = 200;

export function approvalsCommand(settings: () => Settings): Command {
  const withApprovals = (use: (approvals: Approvals, redis: Redis) => Promise<void>): Promise<void> =>
    withRedis(settings(), (redis) => withEndedExecutions(redis, (ended) => use(new Approvals(redis, ended), redis)));
  const answer = (id: string, given: Omit<Answer, 'by'>): Promise<void> =>
    withApprovals(async (approvals) => {
      const { status } = await approvals.answer(id, { ...given, by: {} });
      printToStderr(`${id} is ${status}.`);
    });

  const command = new Command('approvals').description('list, approve and deny the requests that wait for a person');
  command
    .command('list', { isDefault: true })
    .description('show those that are waiting, oldest first')
    .option('--json', 'print JSON')
    .action(({ json }: { json?: boolean }) =>
      withApprovals(async (approvals, redis) => {
        const pending = await listPending(approvals, redis);
        if (json) printToStdout(JSON.stringify(pending, null, 2));
        else if (pending.length === 0) printToStderr('Nothing is waiting for approval.');
        else printToStdout(pending.map(formatApproval).join('\n\n'));
      }),
    );
  command
    .command('show')
    .description('show one, with the code, files and input of its execution')
    .argument('<id>')
    .action((id: string) =>
      withApprovals(async (approvals, redis) => {
        const { approval } = await approvals.get(id);
        printToStdout(formatApproval(approval));
        const request = approval.executionId && (await readRequest(approval.executionId, redis, settings()));
        if (request) printToStdout(`\n${formatRequest(request)}`);
      }),
    );
  command
    .command('approve')
    .description('let one go on')
    .argument('<id>')
    .action((id: string) => answer(id, { status: 'approved' }));
  command
    .command('deny')
    .description('deny one')
    .argument('<id>')
    .option('--reason <text>', 'what the model is told')
    .action((id: string, flags: { reason?: string }) => {
      const { reason } = parseOrThrowProblem(denialSchema, flags, '--reason');
      return answer(id, { status: 'denied', reason: reason || undefined });
    });
  return command;
}

async function listPending(approvals: Approvals, redis: Redis): Promise<Approval[]> {
  const owners = (await new ApiKeyStore(redis).list()).map(({ id }) => id);
  const pending: Approval[] = [];
  let cursor: string | undefined;
  do {
    const page = await approvals.list(owners, { status: 'pending', limit: PAGE_SIZE, cursor });
    pending.push(...page.approvals);
    cursor = page.nextCursor ?? undefined;
  } while (cursor);
  return pending.reverse();
}

async function readRequest(executionId: string, redis: Redis, settings: Settings): Promise<string | undefined> {
  const { content } = requestOfRecord(await withStoreErrors(redis.hgetall(redisKeys.execution(executionId))));
  if (typeof content !== 'object') return content;
  const objects = await openObjectStore(settings);
  return (await objects.read(content.key, { offset: 0, length: content.sizeBytes })).toString();
}

function formatApproval(approval: Approval): string {
  const { id, status, keyName, executionId, sandboxId, commands, cwd, env, hosts, otherInputs, rules } = approval;
  const rows = [
    ['key', keyName],
    [executionId ? 'execution' : 'sandbox', `${executionId ?? sandboxId}, in the template ${approval.template}`],
    ...commands.map((argv) => ['command', formatArgv(argv)]),
    ...(cwd ? [['folder', formatArgv([cwd])]] : []),
    ...Object.entries(env).map(([name, value]) => ['variable', formatArgv([`${name}=${value}`])]),
    ...hosts.map((host) => ['host', host]),
    ...(otherInputs.length > 0
      ? [['also gets', otherInputs.join(', ') + (executionId ? `. See: fumehood approvals show ${id}` : '')]]
      : []),
    ['rule', rules.map((rule) => JSON.stringify(rule)).join(', ')],
    status === 'pending' ? ['expires', approval.expiresAt] : ['status', status],
  ];
  return [
    id,
    ...rows.map(([name = '', value = '']) => `  ${name.padEnd('also gets'.length)}  ${toVisibleText(value)}`),
  ].join('\n');
}

/** The code is shown line by line. Each line has a bar before it, so that none can pass for the command's own. */
function formatRequest(json: string): string {
  const { code, ...rest } = JSON.parse(json);
  const codeLines =
    typeof code === 'string' ? code.split('\n').map((line) => `| ${line.replaceAll('\t', '    ')}`) : [];
  return [...codeLines, ...JSON.stringify(rest, null, 2).split('\n')].map(toVisibleText).join('\n');
}
