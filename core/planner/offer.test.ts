import { expect, it } from 'vitest';
import { loadTestCatalog, providerFile } from '../../tests/support/skills.ts';
import { expandText, manifestText } from '../../tests/support/workflow.ts';
import { buildPlannerOffer, createPlanningContext } from './offer.ts';
import { buildPlanRequest } from './request.ts';
import { reviewPlanReply } from './review.ts';

function planning(spec: object = {}, env = {}) {
  const base = loadTestCatalog(
    providerFile('lead'),
    providerFile('coder', { type: 'command', command: 'codex' }),
    ...Array.from({ length: 15 }, (_, at) => providerFile(`other-${at}`)),
    {
      'agent_tools/all.yaml': '[{id: read, description: Reads files.}, {id: shell}]',
      'mcp_providers/web.yaml': 'id: web\ndescription: Fetches pages.\nstreamable_http: {url: "http://secret.test"}',
      'mcp_providers/paid.yaml': 'id: paid\nrequired_env: [PAID_KEY]\nstdio: {command: paid}',
    },
  );
  const { steps, pinned: catalog } = expandText(manifestText({ goal: 'Work.', planner: 'lead', ...spec }), base);
  const work = steps[0]!.work;
  if (work.kind !== 'plan') throw new Error('The first step is no plan.');
  return createPlanningContext(work, { inputs: {}, catalog, env, planner: catalog.agents.get('lead')! });
}

const ids = (entries: { id: string }[]) => entries.map(({ id }) => id);
const review = (fields: object, given = planning()) =>
  reviewPlanReply(JSON.stringify({ steps: [{ description: 'Work.', ...fields }] }), given, buildPlannerOffer(given));

it('offers the servers whose requirements are met, and the shell only if the defaults have it', () => {
  const plain = buildPlannerOffer(planning());
  expect([ids(plain.mcpServers), ids(plain.tools)]).toEqual([['web'], ['read']]);
  expect(ids(plain.agents)).not.toContain('coder');
  const granted = buildPlannerOffer(planning({ defaults: { tools: ['shell'], agent: 'coder' } }, { PAID_KEY: 'x' }));
  expect([ids(granted.mcpServers), ids(granted.tools)]).toEqual([
    ['paid', 'web'],
    ['read', 'shell'],
  ]);
  expect(ids(granted.agents)).toContain('coder');
});

it("always offers the workflow's own agents", () => {
  const agents = Array.from({ length: 13 }, (_, at) => ({ id: `zz-${at}` }));
  expect(ids(buildPlannerOffer(planning({ agents })).agents)).toEqual(['lead', ...ids(agents)]);
});

it('shows what a server is for, and not how it is reached', () => {
  const given = planning();
  const { prompt, jsonSchema } = buildPlanRequest(given, buildPlannerOffer(given));
  expect(prompt.user).toMatch(/- web: Fetches pages\.[^]*- read: Reads files\./);
  expect(prompt.user).not.toContain('secret.test');
  expect(JSON.stringify(jsonSchema)).toContain('"tool_ids":{"type":"array","items":{"type":"string","enum":["read"]}}');
});

it('keeps the servers and tools that a plan may use, and warns about the rest', () => {
  expect(review({ mcp_provider_ids: ['web', 'paid'], tool_ids: ['read', 'shell', 'fly'], verify: 'x' })).toMatchObject({
    plan: { steps: [{ mcpProviders: ['web'], tools: ['read'] }] },
    warnings: ['dropped: "verify"', '"paid" is gated off', '"shell" is not granted', '"fly" is not in'].map((text) =>
      expect.stringContaining(text),
    ),
  });
});

it('rejects a coding agent that was not granted', () => {
  expect(review({ agent_provider_id: 'coder' })).toEqual({ errors: [expect.stringContaining('does not grant')] });
});
