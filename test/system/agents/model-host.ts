// Plays the hosts of model providers, over TLS and under their real names. Workers reach it as their upstream proxy,
// which answers for every name itself, so no connection and no DNS query leaves this machine.
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { parseHost } from '../../../src/core/contract/hosts.js';
import { CertificateAuthority } from '../../../src/worker/egress/certificate-authority.js';

export interface ModelRequest {
  host: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** A turn is a call of a tool or, with no tool, the last words. The stream waits for `between` after its first word. */
export interface Turn {
  tool?: string;
  input?: object;
  words?: string[];
  between?: () => Promise<unknown>;
}

type Send = (data: object) => void;

async function answerAsAnthropic({ tool, input, words = [], between }: Turn, send: Send, id: number) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  send({
    type: 'message_start',
    message: { id: `msg_${id}`, type: 'message', role: 'assistant', model: 'scripted', content: [], usage },
  });
  const block = tool ? { type: 'tool_use', id: `toolu_${id}`, name: tool, input: {} } : { type: 'text', text: '' };
  send({ type: 'content_block_start', index: 0, content_block: block });
  if (tool) {
    send({
      type: 'content_block_delta',
      index: 0,
      delta: { type: 'input_json_delta', partial_json: JSON.stringify(input) },
    });
  }
  for (const [index, word] of words.entries()) {
    send({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: word } });
    if (index === 0) await between?.();
  }
  send({ type: 'content_block_stop', index: 0 });
  send({ type: 'message_delta', delta: { stop_reason: tool ? 'tool_use' : 'end_turn', stop_sequence: null }, usage });
  send({ type: 'message_stop' });
}

function answerAsOpenAi({ words = [] }: Turn, send: Send, id: number) {
  const part = { type: 'output_text', text: words.join(''), annotations: [] };
  const item = { id: `msg_${id}`, type: 'message', role: 'assistant', status: 'completed', content: [part] };
  const place = { item_id: item.id, output_index: 0, content_index: 0 };
  const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
  const response = { id: `resp_${id}`, object: 'response', created_at: 1, model: 'scripted' };
  send({ type: 'response.created', response });
  send({ type: 'response.output_item.added', output_index: 0, item: { ...item, content: [] } });
  send({ type: 'response.content_part.added', ...place, part: { ...part, text: '' } });
  send({ type: 'response.output_text.delta', ...place, delta: part.text });
  send({ type: 'response.output_item.done', output_index: 0, item });
  send({ type: 'response.completed', response: { ...response, status: 'completed', output: [item], usage } });
}

function answerAsGoogle({ words = [] }: Turn, send: Send) {
  const content = { role: 'model', parts: [{ text: words.join('') }] };
  send({ candidates: [{ content, finishReason: 'STOP', index: 0 }], usageMetadata: { totalTokenCount: 2 } });
}

export class ModelHost {
  readonly requests: ModelRequest[] = [];
  nextTurn: (request: ModelRequest) => Turn = () => ({ words: ['Hello.'] });
  /** This is the `egress` section that sends workers here. Its `caFile` must be given `caPem`. */
  egress = {};
  caPem = '';
  private readonly proxy = createServer();
  private readonly sockets = new Set<{ destroy(): void }>();

  async start() {
    const authority = await CertificateAuthority.create();
    const SNICallback = async (name: string, done) => done(null, await authority.contextFor(parseHost(name)));
    const secure = createSecureServer({ SNICallback }, (request, response) =>
      this.answer(request, response).catch(() => response.destroy()),
    );
    this.proxy.on('connect', (_request, socket) => {
      this.sockets.add(socket.on('error', () => {}));
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      secure.emit('connection', socket);
    });
    await once(this.proxy.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${(this.proxy.address() as AddressInfo).port}`;
    this.egress = { caFile: 'ca.pem', proxy: { url, resolvesNames: true } };
    this.caPem = authority.pem;
    return this;
  }

  close() {
    this.proxy.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private async answer(incoming: IncomingMessage, response: ServerResponse) {
    const { url = '', headers } = incoming;
    const request = { host: headers.host ?? '', url, headers, body: await text(incoming) };
    const id = this.requests.push(request);
    if (incoming.method !== 'POST') return response.writeHead(404).end();
    const turn = this.nextTurn(request);
    if (url.includes('/messages') && !JSON.parse(request.body).stream) {
      const content = turn.tool
        ? { type: 'tool_use', id: `toolu_${id}`, name: turn.tool, input: turn.input }
        : { type: 'text', text: turn.words?.join('') };
      const { model } = JSON.parse(request.body);
      const message = { id: `msg_${id}`, type: 'message', role: 'assistant', model, content: [content] };
      const ending = { stop_reason: turn.tool ? 'tool_use' : 'end_turn', usage: { input_tokens: 1, output_tokens: 1 } };
      return response.setHeader('content-type', 'application/json').end(JSON.stringify({ ...message, ...ending }));
    }
    if (url.endsWith(':generateContent')) {
      return answerAsGoogle({ words: ['{}'] }, (data) =>
        response.setHeader('content-type', 'application/json').end(JSON.stringify(data)),
      );
    }
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const send: Send = (data) =>
      void response.write(`${'type' in data ? `event: ${data.type}\n` : ''}data: ${JSON.stringify(data)}\n\n`);
    if (url.includes('/messages')) await answerAsAnthropic(turn, send, id);
    else if (url.includes('/responses')) answerAsOpenAi(turn, send, id);
    else answerAsGoogle(turn, send);
    return response.end();
  }
}
