// A caller that costs as little as a load generator does. It shares the cores with the service, and node:http would take
// as much time for each call as Redis does. It speaks only what the api answers a small execution with.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';

const HEAD_END = '\r\n\r\n';

export class HttpCaller {
  private readonly idle = new Set<Socket>();
  private readonly url: URL;

  constructor(
    url: string,
    private readonly key: string,
  ) {
    this.url = new URL(url);
  }

  /** Sends one request on a kept-alive connection, and returns the parsed body of its answer. */
  async post(path: string, body: object, headers: string[] = []): Promise<unknown> {
    const socket = this.takeIdle() ?? (await this.connect());
    const json = JSON.stringify(body);
    const head = [
      `POST ${path} HTTP/1.1`,
      `host: ${this.url.host}`,
      `authorization: Bearer ${this.key}`,
      'content-type: application/json',
      `content-length: ${Buffer.byteLength(json)}`,
      ...headers,
    ];
    const answer = readAnswer(socket);
    socket.write(`${head.join('\r\n')}${HEAD_END}${json}`);
    const text = await answer;
    this.idle.add(socket);
    return JSON.parse(text);
  }

  private takeIdle() {
    const [socket] = this.idle;
    this.idle.delete(socket);
    return socket;
  }

  private async connect() {
    const socket = connect({ host: this.url.hostname, port: Number(this.url.port), noDelay: true });
    socket.on('close', () => this.idle.delete(socket)).on('error', () => {});
    await once(socket, 'connect');
    return socket;
  }
}

function readAnswer(socket: Socket) {
  return new Promise<string>((resolve, reject) => {
    let received = Buffer.alloc(0);
    const onClose = () => reject(new Error('The api hung up.'));
    const onData = (chunk: Buffer) => {
      received = Buffer.concat([received, chunk]);
      const headBytes = received.indexOf(HEAD_END);
      if (headBytes < 0) return;
      const length = /^content-length: (\d+)/im.exec(received.toString('latin1', 0, headBytes))?.[1];
      if (!length) return reject(new Error('The answer has no length.'));
      const body = received.subarray(headBytes + HEAD_END.length);
      if (body.length < Number(length)) return;
      socket.off('data', onData).off('close', onClose);
      resolve(body.toString());
    };
    socket.on('data', onData).on('close', onClose);
  });
}
