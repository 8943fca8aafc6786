// The error for a connection that was denied or could not be made, and the HTTP response that tells the program why.
import type { Duplex } from 'node:stream';
import { DECISION_BY_REASON, type EgressReason } from '../../core/contract/egress-log.js';
import type { Destination } from '../../core/contract/hosts.js';
import { responseHead } from '../../core/system/http.js';

type RefusalReason = Exclude<EgressReason, 'rule_matched' | 'idle'>;

/**
 * These texts contain nothing from the request, because they also go into the status line, which is all that many
 * clients show.
 */
const MESSAGES: Record<RefusalReason, string> = {
  no_rule: 'the operator has not allowed the host or its port',
  not_requested: 'the host or its port is not on the allow list that was asked for',
  deny_rule: 'the host is on the deny list',
  not_approved: 'a person was asked, and denied the host',
  no_answer: 'the host needs approval by a person, and nobody answered in time',
  not_asked: 'the host needs approval by a person, who could not be asked',
  private_address: 'the host has no public address',
  name_mismatch: 'the TLS server name or the Host header is not the host that was asked for',
  bad_request: 'it is not HTTP or TLS to a valid host',
  secret_needs_tls: 'a secret is only ever sent over https',
  secret_missing: 'the secret for this host is not available',
  byte_limit: 'the limit on bytes is used up',
  connection_limit: 'the worker has all the connections that it may have',
  unresolved: 'the name could not be resolved',
  unreachable: 'the host could not be reached',
  bad_certificate: "the host's certificate could not be verified",
};

export class EgressRefusal extends Error {
  override name = 'EgressRefusal';
  /** This is true if a rule or a limit stopped the connection, and false if it was allowed but failed. */
  private readonly isDenial: boolean;

  /**
   * `details` gives the egress log the deny rule that matched, and the address that was refused or dialled. Its
   * `remark` is what a person gave as the reason for a denial.
   */
  constructor(
    readonly reason: RefusalReason,
    readonly destination: Destination | undefined,
    readonly details: { rule?: string; address?: string; remark?: string | null } = {},
  ) {
    super(MESSAGES[reason]);
    this.isDenial = DECISION_BY_REASON[reason] === 'denied';
  }

  /** A permanent refusal is one that a retry would only meet again. */
  get isPermanent(): boolean {
    return this.isDenial && this.reason !== 'connection_limit';
  }

  /** This says what to do about it, in sentences with a space before each. */
  get advice(): string {
    if (this.reason === 'no_answer' || this.reason === 'not_asked') return ' Tell the user that it needs approval.';
    return this.isPermanent ? ' Retrying will not help.' : '';
  }

  /** This has a person's words, so it must stay out of the status line. */
  get remark(): string {
    return this.details.remark ? ` The reason: ${JSON.stringify(this.details.remark)}.` : '';
  }

  /** Names the destination for use in a sentence. */
  get destinationLabel(): string {
    return this.destination ? `${this.destination.host.text}:${this.destination.port}` : 'a connection';
  }

  get response(): { status: number; phrase: string; headers: Record<string, string>; body: string } {
    const verb = this.isDenial ? 'denied' : 'could not connect to';
    const { advice, remark } = this;
    const body = `Fumehood ${verb} ${this.destinationLabel}: ${this.message}.${remark}${advice}\n`;
    const headers = {
      'content-type': 'text/plain; charset=utf-8',
      'content-length': String(Buffer.byteLength(body)),
      'fumehood-egress': this.reason,
      connection: 'close',
    };
    return { status: this.status, phrase: `Fumehood: ${this.message}.${advice}`, headers, body };
  }

  /** Serializes the response, for a connection that has no ServerResponse to write it to. */
  get rawResponse(): Buffer {
    const { status, phrase, headers, body } = this.response;
    return Buffer.concat([responseHead(status, headers, phrase), Buffer.from(body)]);
  }

  private get status(): number {
    if (this.isPermanent) return 403;
    return this.isDenial ? 503 : 502;
  }
}

/** Writes the refusal straight to the connection and ends it. Whatever else the program sends is discarded. */
export function sendRawRefusal(client: Duplex, refusal: EgressRefusal): void {
  client.resume().end(refusal.rawResponse);
}
