// Registers /v1/admin, which only an admin key may call.
import type { FastifyInstance } from 'fastify';
import type { Services } from '../services.js';
import { requireAdmin } from './access.js';
import { registerAdminActivityRoute } from './activity-routes.js';
import { registerApprovalRoutes } from './approval-routes.js';
import { registerAuditRoute } from './audit-route.js';
import { registerAdminExecutionRoutes } from './execution-routes.js';
import { registerKeyRoutes } from './key-routes.js';
import { registerAdminSandboxRoutes } from './sandbox-routes.js';
import { registerAdminUsageRoutes } from './usage-routes.js';
import { registerWorkersRoute } from './workers-route.js';

/** `scope` must require a key, and hold no other route. */
export function registerAdminRoutes(scope: FastifyInstance, services: Services): void {
  scope.addHook('onRequest', async (request, reply) => {
    requireAdmin(request);
    reply.header('cache-control', 'no-store');
  });
  registerKeyRoutes(scope, services);
  registerAdminExecutionRoutes(scope, services);
  registerAdminSandboxRoutes(scope, services);
  registerWorkersRoute(scope, services);
  registerAdminActivityRoute(scope, services);
  registerAdminUsageRoutes(scope, services);
  registerApprovalRoutes(scope, services);
  registerAuditRoute(scope, services);
}
