// Builds the OpenAPI document from the routes' schemas, and serves it with the reference page at /docs.
import swagger from '@fastify/swagger';
import swaggerUi from '@fastify/swagger-ui';
import type { FastifyInstance } from 'fastify';
import { jsonSchemaTransform, jsonSchemaTransformObject } from 'fastify-type-provider-zod';
import { requestSchema } from '../../core/contract/request.js';
import { VERSION } from '../../core/system/package-files.js';

/**
 * This JSON replacer drops the bounds that zod gives every integer and the pattern that it gives every date. It also
 * removes the suffix "Input" from references, as `transformObject` does from the schemas' names.
 */
function dropGeneratedNoise(this: { format?: string }, key: string, value: unknown): unknown {
  if (typeof value === 'number' && Math.abs(value) === Number.MAX_SAFE_INTEGER) return undefined;
  if (key === 'pattern' && this.format === 'date-time') return undefined;
  return key === '$ref' && typeof value === 'string' ? value.replace(/Input$/, '') : value;
}

/** Replies will gain fields, so this JSON replacer keeps a generated client from refusing unknown ones. */
function allowUnknownFields(key: string, value: unknown): unknown {
  return key === 'additionalProperties' && value === false ? undefined : value;
}

/** The router calls the rest of a URL "*", which is no name for a parameter in a generated client. */
function nameWildcards(pathsJson: string): string {
  return pathsJson.replaceAll('{*}', '{path}').replaceAll('"name":"*"', '"name":"path"');
}

const RETRY_AFTER_HEADER = {
  description: 'How many seconds to wait before trying again.',
  schema: { type: 'integer' },
};
const LOCATION_HEADER = {
  description: 'The path of the execution. A refusal has it only if the execution was accepted, and goes on.',
  schema: { type: 'string' },
};

const OPERATIONS_WITH_OPTIONAL_BODY = ['rotateKey', 'denyApproval'];

interface RequestBody {
  required?: boolean;
  content: Record<string, { schema: object }>;
}

/** A body that is null counts as one that was left out. */
function makeOptional(body: RequestBody): void {
  body.required = false;
  for (const media of Object.values(body.content)) media.schema = { anyOf: [media.schema, { type: 'null' }] };
}

interface Operation {
  operationId?: string;
  requestBody?: RequestBody;
  responses?: Record<string, { headers?: object }>;
}

/** fastify-type-provider-zod can't declare a response's headers or an optional body, so they are added afterwards. */
function completeOperations(paths: Record<string, Record<string, Operation>>): object {
  const operations = Object.values(paths).flatMap((path) => Object.values(path));
  for (const { operationId = '', requestBody, responses = {} } of operations) {
    if (requestBody && OPERATIONS_WITH_OPTIONAL_BODY.includes(operationId)) makeOptional(requestBody);
    for (const [status, response] of Object.entries(responses)) {
      const headers: Record<string, object> = {};
      if (['429', '503'].includes(status)) headers['Retry-After'] = RETRY_AFTER_HEADER;
      if (operationId === 'createExecution' && ['200', '202', '503'].includes(status)) {
        headers.Location = LOCATION_HEADER;
      }
      if (Object.keys(headers).length > 0) response.headers = headers;
    }
  }
  return paths;
}

/**
 * fastify-type-provider-zod emits each schema twice, as NAME for replies and as NAMEInput for requests. The routes use
 * only one of the two, so this keeps that one, under the plain name.
 */
const transformObject: typeof jsonSchemaTransformObject = (document) => {
  const full = jsonSchemaTransformObject(document);
  if (!('components' in full)) return full;
  const pathsJson = nameWildcards(JSON.stringify(full.paths, allowUnknownFields));
  const schemas = Object.entries(full.components?.schemas ?? {})
    .filter(([name]) => pathsJson.includes(`/schemas/${name}"`))
    .map(([name, schema]) =>
      name.endsWith('Input')
        ? [name.replace(/Input$/, ''), schema]
        : [name, JSON.parse(JSON.stringify(schema, allowUnknownFields))],
    );
  const components = { ...full.components, schemas: Object.fromEntries(schemas) };
  // zod leaves out the examples of a schema that preprocesses its input.
  components.schemas.ExecutionRequest.examples = requestSchema.meta()?.examples;
  const paths = completeOperations(JSON.parse(pathsJson));
  return JSON.parse(JSON.stringify({ ...full, paths, components }, dropGeneratedNoise));
};

/** Call this before adding routes, because the document has only those that are added afterwards. */
export async function registerOpenApi(app: FastifyInstance): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: {
        title: 'Fumehood',
        version: VERSION,
        description: 'Runs code in a single-use hardened container, and says what happened.',
        license: { name: 'MIT', identifier: 'MIT' },
      },
      servers: [{ url: '/' }],
      security: [{ bearer: [] }, { apiKey: [] }],
      components: {
        securitySchemes: {
          bearer: {
            type: 'http',
            scheme: 'bearer',
            description: 'An API key, such as the one that the first start showed.',
          },
          apiKey: {
            type: 'apiKey',
            in: 'header',
            name: 'X-API-Key',
            description: 'The same key. One of the two is enough.',
          },
          accessToken: {
            type: 'apiKey',
            in: 'header',
            name: 'X-Access-Token',
            description: "A sandbox's envdAccessToken.",
          },
          volumeToken: { type: 'http', scheme: 'bearer', description: "A volume's token." },
        },
      },
    },
    transform: jsonSchemaTransform,
    transformObject,
  });
  await app.register(swaggerUi, {
    routePrefix: '/docs',
    theme: { title: 'Fumehood' },
    // The validator badge would call an outside host.
    uiConfig: { validatorUrl: null, layout: 'BaseLayout', tryItOutEnabled: true },
  });
  app.get('/openapi.json', { schema: { hide: true } }, async () => app.swagger());
}
