// With large replies sent in slices, these two bound the memory that callers can hold in an api.
import type { FastifyInstance } from 'fastify';

export interface ConnectionLimits {
  maxConnections: number;
  /** How long a caller may leave a reply unread. */
  stallTimeoutMs: number;
}

export function boundConnections(app: FastifyInstance, { maxConnections, stallTimeoutMs }: ConnectionLimits): void {
  app.server.maxConnections = maxConnections;
  app.addHook('onRequest', async ({ raw: { socket } }, reply) => {
    // A call that waits for its execution is silent too, but has nothing unsent.
    reply.raw.on('timeout', () => {
      if (socket.writableLength > 0) socket.destroy();
    });
    socket.setTimeout(stallTimeoutMs);
  });
}
