// Registers /v1/admin, which only an admin key may call.
import type { FastifyInstance } from 'fastify';
import type { Services } from '../services.js';
import { requireAdmin } from './access.js';
import { registerApprovalRoutes } from './approval-routes.js';
import { registerAuditRoute } from './audit-route.js';
import { registerKeyRoutes } from './key-routes.js';
import { registerAdminUsageRoutes } from './usage-routes.js';
import { registerWorkRoutes } from './work-routes.js';

/** `scope` must require a key, and hold no other route. */
export function registerAdminRoutes(scope: FastifyInstance, services: Services): void {
  scope.addHook('onRequest', async (request, reply) => {
    requireAdmin(request);
    reply.header('cache-control', 'no-store');
  });
  registerKeyRoutes(scope, services);
  registerWorkRoutes(scope, services);
  registerAdminUsageRoutes(scope, services);
  registerApprovalRoutes(scope, services);
  registerAuditRoute(scope, services);
}
