// The routes that download and upload the content of files. They also accept a signed URL in place of the headers.
import { z } from 'zod';
import { responseWith, routeSchema, type SandboxRoute } from './route.js';

const TAG = 'sandbox files';

const binarySchema = z.string().meta({ format: 'binary' });
const headersSchema = z.looseObject({
  'e2b-sandbox-id': z.string().optional().describe("The sandbox's id. A signed URL needs none."),
});
const querySchema = z
  .object({
    path: z.string().describe("Relative to the template's workdir, by default /home/user, unless it is absolute."),
    username: z.string(),
    signature: z.string().describe('In place of the headers.'),
    signature_expiration: z.int().describe('Unix seconds.'),
  })
  .partial();

const writtenFileSchema = z.object({
  name: z.string(),
  path: z.string(),
  type: z.literal('file'),
  metadata: z.record(z.string(), z.string()).optional(),
});
export type WrittenFile = z.infer<typeof writtenFileSchema>;

export const FILE_ROUTES = {
  read: {
    method: 'GET',
    url: '/files',
    alternativeAuth: 'signature',
    schema: routeSchema(TAG, 'readFile', 'Read a file', {
      headers: headersSchema,
      querystring: querySchema,
      response: { 200: responseWith('Its bytes.', '*/*', binarySchema) },
    }),
  },
  write: {
    method: 'POST',
    url: '/files',
    alternativeAuth: 'signature',
    schema: routeSchema(TAG, 'writeFiles', 'Write files, and make the folders above them', {
      headers: headersSchema,
      querystring: querySchema,
      description:
        'The body is the file at `path`, or a form with a part named `file` for each, whose filename is its path. ' +
        'It may be gzipped. `X-Metadata-NAME` headers become the metadata.',
      consumes: ['application/octet-stream', 'multipart/form-data'],
      body: binarySchema,
      response: { 200: responseWith('The files.', 'application/json', z.array(writtenFileSchema)) },
    }),
  },
} satisfies Record<string, SandboxRoute>;
