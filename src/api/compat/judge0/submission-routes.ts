// Judge0's routes for submissions. Each submission is one execution.
import type { FastifyInstance, FastifyReply } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { boundedList } from '../../../core/contract/fields.js';
import { Problem } from '../../../core/contract/problems.js';
import type { StoredExecution } from '../../../core/store/execution-rows.js';
import { admitExecution } from '../../executions/admission.js';
import { sendStream, withOutput } from '../../executions/execution-reply.js';
import { waitForEnd } from '../../executions/execution-watch.js';
import { MAX_WAIT_MS } from '../../executions/prefer-header.js';
import type { Services } from '../../services.js';
import { withinMaximums } from '../own-defaults.js';
import { asTheirSource } from '../source-fields.js';
import { MAX_BATCH_SIZE } from './config-info.js';
import { listLanguages } from './languages.js';
import { executionIdOf, needsOutput, notesOf, parseFields, renderSubmission, tokenOf } from './reply.js';
import { DEFAULT_LIMITS, toExecutionRequest, toFieldErrors } from './request.js';

/** Python's HTTP libraries write a boolean as "True". */
const flagSchema = z.stringbool({ error: 'must be true or false.' }).default(false);
const querySchema = z.object({ base64_encoded: flagSchema, fields: z.string().optional() });
type Query = z.infer<typeof querySchema>;

const ONE_SUBMISSION = { hide: true, querystring: querySchema, params: z.object({ token: z.string() }) };

type Outcome = { id: string } | { fieldErrors: Record<string, string[]> };

function submissionNotFound(): Problem {
  return new Problem('not_found', 'This key has no submission with that token. It may have expired or been deleted.');
}

class Submissions {
  constructor(
    private readonly query: Query,
    private readonly reply: FastifyReply,
    private readonly services: Services,
  ) {}

  /** A submission that is wrong in itself is an outcome. Any other refusal is thrown. */
  async create(body: unknown): Promise<Outcome> {
    const { owner, keyName, id: requestId, span } = this.reply.request;
    try {
      const defaults = withinMaximums(DEFAULT_LIMITS, keyName, this.services);
      const request = await toExecutionRequest(body, this.query.base64_encoded, defaults);
      const caller = { owner, keyName, requestId, span, isAsync: true, waitsForResult: false };
      return {
        id: (await admitExecution(asTheirSource(request, this.services.config().languages), caller, this.services)).id,
      };
    } catch (error) {
      const isItsOwnFault = error instanceof Problem && (error.status === 400 || error.status === 403);
      if (!isItsOwnFault) throw error;
      return { fieldErrors: toFieldErrors(error) };
    }
  }

  /** If the service can't take them all, it takes none, because the caller would not learn the tokens of the rest. */
  async createAll(bodies: readonly unknown[]): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    try {
      for (const body of bodies) outcomes.push(await this.create(body));
      return outcomes;
    } catch (error) {
      for (const outcome of outcomes) if ('id' in outcome) await this.erase(outcome.id);
      throw error;
    }
  }

  async find(token: string): Promise<StoredExecution | undefined> {
    const id = executionIdOf(token);
    const execution = id ? await this.services.records.get(this.reply.request.owner, id) : undefined;
    return execution && notesOf(execution) ? execution : undefined;
  }

  async erase(id: string): Promise<void> {
    await this.services.submissions.erase(this.reply.request.owner, id);
  }

  async render(stored: StoredExecution | undefined, fields: readonly string[]): Promise<object> {
    const notes = stored && notesOf(stored);
    if (!notes) throw submissionNotFound();
    const execution = needsOutput(fields, notes) ? await withOutput(stored, this.reply, this.services.records) : stored;
    const languages = fields.includes('language') ? await listLanguages(this.reply.request.keyName, this.services) : [];
    return renderSubmission({ execution, notes, languages }, fields, this.query.base64_encoded);
  }

  /** This is for a reply that must still name the submission if its output is no text. */
  renderOrExplain(stored: StoredExecution, fields: readonly string[]): Promise<object> {
    return this.render(stored, fields).catch((error: unknown) => {
      if (!(error instanceof Problem && error.status === 400)) throw error;
      return { token: tokenOf(stored.id), error: error.message };
    });
  }

  /** Yields the JSON of several submissions, so that only one of them is in memory at a time. */
  async *renderAll(
    executions: readonly (StoredExecution | undefined)[],
    fields: readonly string[],
  ): AsyncGenerator<string> {
    let separator = '{"submissions":[';
    for (const execution of executions) {
      yield separator + JSON.stringify(execution ? await this.renderOrExplain(execution, fields) : null);
      separator = ',';
    }
    yield ']}';
  }
}

export function registerSubmissionRoutes(scope: FastifyInstance, services: Services): void {
  const app = scope.withTypeProvider<ZodTypeProvider>();

  const createSchema = { hide: true, querystring: querySchema.extend({ wait: flagSchema }) };
  app.post('/submissions', { schema: createSchema }, async ({ query, body }, reply) => {
    const fields = parseFields(query.fields);
    const submissions = new Submissions(query, reply, services);
    const outcome = await submissions.create(body);
    if ('fieldErrors' in outcome) return reply.status(422).send(outcome.fieldErrors);
    reply.request.executionId = outcome.id;
    if (!query.wait) return reply.status(201).send({ token: tokenOf(outcome.id) });
    const execution = await waitForEnd(outcome.id, MAX_WAIT_MS, reply, services);
    return reply.status(201).send(await submissions.renderOrExplain(execution, fields));
  });

  const batchSchema = {
    hide: true,
    querystring: querySchema.extend({ wait: flagSchema.refine((wait) => !wait, 'is not served for a batch. Poll.') }),
    body: z.object({ submissions: boundedList(z.unknown(), MAX_BATCH_SIZE, 1) }),
  };
  app.post('/submissions/batch', { schema: batchSchema }, async ({ query, body }, reply) => {
    const outcomes = await new Submissions(query, reply, services).createAll(body.submissions);
    const status = outcomes.some((outcome) => 'id' in outcome) ? 201 : 422;
    return reply
      .status(status)
      .send(outcomes.map((each) => ('id' in each ? { token: tokenOf(each.id) } : each.fieldErrors)));
  });

  const tokensSchema = z
    .string()
    .transform((tokens) => tokens.split(',').filter(Boolean))
    .pipe(boundedList(z.string(), MAX_BATCH_SIZE, 1) as z.ZodType<string[], string[]>);
  const getBatchSchema = { hide: true, querystring: querySchema.extend({ tokens: tokensSchema }) };
  app.get('/submissions/batch', { schema: getBatchSchema }, async ({ query }, reply) => {
    const fields = parseFields(query.fields);
    const submissions = new Submissions(query, reply, services);
    // Each output file that is read listens for the end of the reply.
    reply.raw.setMaxListeners(reply.raw.getMaxListeners() + MAX_BATCH_SIZE);
    const executions = await Promise.all(query.tokens.map((token) => submissions.find(token)));
    return sendStream(submissions.renderAll(executions, fields), reply.type('application/json; charset=utf-8'));
  });

  app.get('/submissions/:token', { schema: ONE_SUBMISSION }, async ({ query, params }, reply) => {
    const submissions = new Submissions(query, reply, services);
    return submissions.render(await submissions.find(params.token), parseFields(query.fields));
  });

  const deleteOptions = { schema: ONE_SUBMISSION, config: { relievesLoad: true } };
  app.delete('/submissions/:token', deleteOptions, async ({ query, params }, reply) => {
    const submissions = new Submissions(query, reply, services);
    const execution = await submissions.find(params.token);
    if (!execution) throw submissionNotFound();
    const submission = await submissions.render(execution, parseFields(query.fields));
    await submissions.erase(execution.id);
    return submission;
  });
}
