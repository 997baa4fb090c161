import { describe, expect, it } from 'vitest';
import { createRerunHarness, type Outcome } from '../../tests/support/reruns.ts';
import { smallCatalog } from '../../tests/support/workflow.ts';

type Files = Record<string, string>;

const skill = (name: string, body = 'Body.', description = `About ${name}.`): Files => ({
  [`agent_skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: ${description}\n---\n${body}\n`,
});
const resource = (name: string, text: string): Files => ({ [`agent_skills/style/resources/${name}`]: text });
const agent = (id: string, fields = ''): Files => ({
  [`agent_providers/${id}.yaml`]: `id: ${id}\ntype: openai\nmodel: m\n${fields}`,
});
const server = (url: string, description = 'Files.'): Files => ({
  'mcp_providers/docs.yaml': `id: docs\ndescription: ${description}\nstreamable_http: {url: "${url}"}`,
});

const files = {
  ...skill('style'),
  ...skill('facts'),
  ...resource('execution-protocol.md', 'Loaded for every task.'),
  ...resource('error-playbook.md', 'Loaded after an error.'),
  ...agent('writer', 'role: Writes on {subject}\nfallback: spare'),
  ...agent('spare'),
  ...agent('judge'),
  ...server('http://127.0.0.1:1/mcp'),
};

/** Returns why the step runs again after this change, or an empty string if it is reused. */
async function after(step: object, change: { files?: Files; spec?: object }, outcome: Outcome = {}) {
  const { run } = createRerunHarness(() => outcome);
  const work = 'run' in step ? {} : { agent: 'writer', description: 'Write {topic}.' };
  const spec = { inputs: { topic: 'a', subject: 'b', idle: 'c' }, steps: [{ id: 'a', ...work, ...step }] };
  const { name } = await run(spec, smallCatalog(files));
  const again = await run(
    { rerun: { of: name, confirmed: true }, ...change.spec },
    smallCatalog({ ...files, ...change.files }),
  );
  const { differences = [] } = again.run.steps.get('a')!;
  expect(again.worked).toEqual(differences.length > 0 ? ['a'] : []);
  return differences.map(({ message }) => message).join('; ');
}

const reading = { reads: ['style'] };
const suspect = { concern: { reason: 'Stub', message: 'a TODO' } };

describe('an edit to a skill', () => {
  const [attached, listed] = [{ skills: ['style'] }, { skillsOnDemand: ['style'] }];
  const playbook = resource('error-playbook.md', 'New.');
  it.each<[string, object, Files, Outcome, string]>([
    ['its body', attached, skill('style', 'New.'), {}, 'body'],
    [
      'its body, saved with CRLF and a BOM',
      attached,
      { 'agent_skills/style/SKILL.md': `\uFEFF${Object.values(skill('style'))[0]!.replaceAll('\n', '\r\n')}` },
      {},
      '',
    ],
    ['its description, which the prompt lacks', attached, skill('style', 'Body.', 'New.'), {}, ''],
    ['another skill', attached, skill('facts', 'New.'), {}, ''],
    [
      'a file that the prompt holds',
      attached,
      resource('execution-protocol.md', 'New.'),
      {},
      'file resources/execution-protocol.md',
    ],
    ['a file that the model never saw', attached, playbook, {}, ''],
    ['a file that the model may have read', attached, playbook, reading, 'file resources/error-playbook.md'],
    ['a new file, which the prompt names', attached, resource('more.md', 'New.'), {}, 'list of files'],
    ['a body on demand that was not loaded', listed, skill('style', 'New.'), { reads: ['facts'] }, ''],
    ['a body on demand that was loaded', listed, skill('style', 'New.'), reading, 'body'],
    ['a description on demand', listed, skill('style', 'Body.', 'New.'), {}, 'description'],
    ['a file that a check can read', { ...listed, verify: 'true' }, playbook, {}, 'file resources/error-playbook.md'],
    ['a file that a script can read', { ...attached, run: 'true' }, playbook, {}, 'file resources/error-playbook.md'],
  ])('invalidates a step only if it could affect the result: %s', async (_, step, edit, outcome, what) => {
    const steps = { ...step, ...(outcome.reads?.includes('facts') && { skillsOnDemand: ['style', 'facts'] }) };
    expect(await after(steps, { files: edit }, outcome)).toBe(what && `skill "style" changed (${what})`);
  });

  it("follows the router's choice", async () => {
    const step = { skills: 'auto', description: 'Translate the brochure into Welsh.' };
    const edit = skill('welsh', 'Mutate.', 'Translate a brochure into Welsh.');
    expect(await after(step, { files: edit })).toBe('skill "welsh" was added');
    expect(await after(step, { files: skill('sql', 'Index.', 'Tunes database queries.') })).toBe('');
  });
});

it.each<[string, object, { files?: Files; spec?: object }, Outcome, string]>([
  ['an input of the task', {}, { spec: { inputs: { topic: 'z' } } }, {}, 'input "topic" changed'],
  ["an input of the agent's role", {}, { spec: { inputs: { subject: 'z' } } }, {}, 'input "subject" changed'],
  ['an input that it does not use', {}, { spec: { inputs: { idle: 'z' } } }, {}, ''],
  ['any input of a script', { run: 'true' }, { spec: { inputs: { idle: 'z' } } }, {}, 'input "idle" changed'],
  ['the model', { agent: 'spare' }, { spec: { model: 'openai/other' } }, {}, 'agent "spare" changed (model)'],
  ['a fallback', {}, { files: agent('spare', 'role: New') }, {}, 'agent "spare" changed (role)'],
  ['a hint for the planner', { agent: 'spare' }, { files: agent('spare', 'planner_hint: New') }, {}, ''],
  ['a reviewer that was not called', { reviewer: 'judge' }, { files: agent('judge', 'role: New') }, {}, ''],
  [
    'the reviewer of a suspect result',
    { reviewer: 'judge' },
    { files: agent('judge', 'role: New') },
    suspect,
    'agent "judge" changed (role)',
  ],
  [
    'a delegate',
    { tools: ['delegate'], delegates: ['judge'] },
    { files: agent('judge', 'role: New') },
    {},
    'agent "judge" changed (role)',
  ],
  [
    "a server's address",
    { mcpProviders: ['docs'] },
    { files: server('http://127.0.0.1:2/mcp') },
    {},
    'MCP server "docs" changed (url)',
  ],
  ["a server's description", { mcpProviders: ['docs'] }, { files: server('http://127.0.0.1:1/mcp', 'New.') }, {}, ''],
  ['its tools', {}, { spec: { defaults: { tools: ['ask'] } } }, {}, 'its configuration changed (tools)'],
  ['its acceptance', {}, { spec: { defaults: { acceptance: ['It rhymes.'] } } }, {}, 'its task changed (acceptance)'],
  ['its retries and the budget', {}, { spec: { defaults: { retries: 9 }, budget: { tokens: 9999 } } }, {}, ''],
])('handles a change to %s', async (_, step, change, outcome, why) => {
  expect(await after(step, change, outcome)).toBe(why);
});

it('runs a step whose skills come in another order', async () => {
  const steps = [{ id: 'a', agent: 'spare', description: 'Write.', skills: ['facts', 'style'] }];
  const why = await after({ ...steps[0], skills: ['style', 'facts'] }, { spec: { steps } });
  expect(why).toBe('its skills or dependencies come in another order');
});
