// Says why a connection failed, and what would let it through.
import type { VNode } from 'preact';
import { HOST_RULE_PATH, type HostRuleAdvice } from '../../../core/contract/console.js';
import type { EgressEntry, EgressReason } from '../../../core/contract/egress-log.js';
import { call } from '../../calls/call.js';
import { useResource } from '../../calls/use-resource.js';
import { toLabel } from '../../format.js';
import { Link, withQuery } from '../../navigation.js';
import { Dialog } from '../../parts/dialog.js';
import { Facts } from '../../parts/page.js';
import { Loaded, Notice } from '../../parts/states.js';
import { Text } from '../../parts/text.js';
import { TextBlock } from '../../parts/text-block.js';

const REMEDIES: Record<EgressReason, string> = {
  rule_matched: 'The connection was made.',
  unresolved: "The host is allowed, but DNS gave no address for it. Check its spelling, and the worker's resolver.",
  unreachable:
    'The host is allowed, but did not accept the connection. Check that it is up, and that a worker can reach it. Behind a proxy of your own, set egress.proxy in the config file.',
  bad_certificate:
    "The host's certificate could not be verified, so nothing was sent. If your own authority signed it, name that in egress.caFile in the config file.",
  idle: 'The connection carried nothing for too long. To allow longer silences, raise egress.idleMs in the config file.',
  no_rule: "No rule in the key's hosts matched this host.",
  not_requested: 'The key may reach this host, but the request did not ask for it. The config file needs no change.',
  deny_rule: "The sandbox's own denyOut has this host. Its creator can change that with updateNetwork.",
  not_approved: 'An ask rule holds this host, and a person denied the connection. Their reason is with the approval.',
  no_answer:
    "An ask rule holds this host, and nobody answered in time. Answer sooner, raise the key's askTimeoutMs, or move the host from hosts.ask to hosts.allow.",
  not_asked:
    "An ask rule holds this host, but nobody could be asked: it was a build's connection, too many questions were open, or an allowed name led to it. Move the host from hosts.ask to hosts.allow.",
  private_address:
    "The host has no public address. If programs should reach this internal service, add the narrowest range that holds its address to the key's privateRanges in the config file.",
  name_mismatch:
    'The program connected to this host, and then named another in TLS or in its Host header. No rule allows that. Have it connect to the host that it names.',
  bad_request:
    'The program named no valid host, or used the wrong protocol: port 80 carries only HTTP, and port 443 only TLS. Fix the program, since no rule allows this.',
  secret_needs_tls: "The program sent a secret's placeholder over plain HTTP. Have it use an https:// URL.",
  secret_missing:
    "The secret's value could not be read, or the key no longer has it. Check the secret's env or file on the worker, and the key's secrets in the config file.",
  byte_limit:
    'The container has transferred all that it may. Raise egress.bytes in the config file, or use a new container.',
  connection_limit:
    'The worker had too many connections open. Try again, raise egress.workerConnections in the config file, or add a worker.',
};

const WHY_NO_LINES = {
  allowed: "The key's hosts allow it now, so the config file needs no change.",
  private:
    "This address is private, so no rule is suggested. If you mean to open it, add it to the key's hosts by hand.",
  no_room: "The key's list of hosts is full. Remove a rule from it, or replace several with one wildcard.",
};

interface RemedyProps {
  entry: EgressEntry;
  owner: string;
}

function Lines({ advice, entry, owner }: RemedyProps & { advice: HostRuleAdvice }): VNode {
  const { rule, suggestion, askRule, yaml } = advice;
  const requestField = entry.sandboxId ? `network: { allowOut: ["${rule}"] }` : `"network": { "allow": ["${rule}"] }`;
  const needsRule = entry.reason === 'no_rule';
  return (
    <>
      {needsRule && suggestion !== 'new' && <Notice tone="blue">{WHY_NO_LINES[suggestion]}</Notice>}
      {needsRule && yaml && (
        <>
          <p>
            In the config file, set <code>hosts</code> in the entry of <strong>{owner}</strong> to this, and keep its
            other fields. The list has all the rules that the key has or inherits now. No restart is needed.
          </p>
          <TextBlock title="Config file" text={yaml} />
          <Notice tone="amber">
            A program chose this host, and could send it all that it can read. Allow it only if you trust it.
          </Notice>
        </>
      )}
      {askRule && (
        <Notice tone="blue">
          The ask rule <code>{askRule}</code> matches this host now, so a person will be asked.
        </Notice>
      )}
      {!entry.buildId && (
        <>
          <p>
            {entry.sandboxId ? "The sandbox's options" : 'The request'} must name the host, beside any others that it
            needs:
          </p>
          <TextBlock title={entry.sandboxId ? 'Sandbox.create' : 'Request'} text={requestField} />
        </>
      )}
    </>
  );
}

function HostRule({ entry, owner }: RemedyProps): VNode {
  const query = { host: entry.host, port: entry.port };
  const advice = useResource([query, owner], (signal) =>
    call<HostRuleAdvice>('GET', HOST_RULE_PATH, { query, owner, signal }),
  );
  return <Loaded resource={advice}>{(data) => <Lines advice={data} entry={entry} owner={owner} />}</Loaded>;
}

export function RemedyDialog({ entry, owner, onClose }: RemedyProps & { onClose(): void }): VNode {
  const { host, port, reason, address, rule } = entry;
  const lacksRule = reason === 'no_rule' || reason === 'not_requested';
  return (
    <Dialog title={toLabel(reason)} isWide onClose={onClose}>
      <Facts facts={{ Host: host && <Text value={`${host}:${port}`} />, Address: address, Rule: rule, Key: owner }} />
      <p>{REMEDIES[reason]}</p>
      {lacksRule && host && <HostRule entry={entry} owner={owner} />}
      {lacksRule && !host && <p>This entry stands for a flood of denials, whose hosts were not logged one by one.</p>}
      {(reason === 'not_approved' || reason === 'no_answer') && (
        <Link to={withQuery('/approvals', { tab: 'history', key: owner })}>See this key's approvals</Link>
      )}
    </Dialog>
  );
}
