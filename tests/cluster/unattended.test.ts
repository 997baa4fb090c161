import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe } from 'vitest';
import { parse } from 'yaml';
import { startGitServer } from '../support/git-server.ts';
import type { SeenRequest } from '../support/model-server.ts';
import { repository } from '../support/paths.ts';
import { cluster, getJson } from './harness/kubectl.ts';
import { command, template, workflow, type TestNamespace } from './harness/namespace.ts';
import { leader, replaceLeader, system, upgrade, waitForControllers } from './harness/release.ts';
import { createGate, echoSpec, it, modelSpec } from './harness/test.ts';
import { createUser } from './harness/user.ts';

const shipped = (name: string) => parse(readFileSync(join(repository, 'config/workflows', `${name}.yaml`), 'utf8'));
const longPoll = { timeout: 200_000 };
const echoing = { ...echoSpec, steps: [{ id: 'say', description: 'Say it.' }] };

const messages: string[] = [];
let answering = Promise.resolve();
const slack = createServer((request, response) => {
  void json(request).then(async (body) => {
    messages.push((body as { text: string }).text);
    await answering;
    response.end('ok');
  });
});
const getNotifications = ({ name }: TestNamespace) => messages.filter((text) => text.includes(`${name}/`));

beforeAll(async () => {
  await once(slack.listen(0, cluster.host), 'listening');
  const url = `http://${cluster.host}:${(slack.address() as AddressInfo).port}/hook\n`;
  await system.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'chat' }, stringData: { url } });
  await upgrade('webhook.secret=chat');
});

afterAll(async () => {
  await upgrade('webhook.secret=');
  slack.close().closeAllConnections();
});

function mostInAMinute(requests: SeenRequest[]) {
  return Math.max(
    ...requests.map((first) => requests.filter(({ at }) => at >= first.at && at < first.at + 60_000).length),
  );
}

describe.concurrent('unattended', { timeout: 400_000 }, () => {
  it('a scheduled template triages 500 items under its budget and rate limit, and continues once the budget is raised', async ({
    space,
    serve,
    cli,
    expect,
  }) => {
    const usageOf = ({ text }: SeenRequest) => ({ input: Math.ceil(text.length / 4), output: 200 });
    const verdict = JSON.stringify({ kind: 'bug', priority: 'low', reason: 'It is small.' });
    const { requests } = await serve((request) => ({ text: verdict, usage: usageOf(request) }));
    // At the list price of gpt-4o-mini.
    const billed = () =>
      requests.map(usageOf).reduce((sum, { input, output }) => sum + (input * 0.15 + output * 0.6) / 1e6, 0);

    const triage = shipped('nightly_triage');
    const nightly = triage.spec.schedule;
    const cap = 0.04;
    triage.spec.inputs.items = JSON.stringify(Array.from({ length: 500 }, (_, index) => `REPORT-${index}-END`));
    triage.spec.budget.usd = cap;
    await space.apply({ ...triage, spec: { ...triage.spec, schedule: { ...nightly, cron: '*/2 * * * * *' } } });
    await expect.poll(() => space.templateStatus('nightly-triage')).toMatchObject({ reason: 'ConcurrencyForbidden' });
    await space.apply(triage);
    const name = (await space.templateStatus('nightly-triage'))!.lastRun!;

    await expect
      .poll(async () => (await space.get(name)).status, longPoll)
      .toMatchObject({ phase: 'Blocked', reason: 'BudgetSpent', budget: { usd: cap } });
    expect(billed()).toBeLessThanOrEqual(cap);
    expect(billed()).toBeGreaterThan(cap * 0.9);
    await expect.poll(() => space.pods()).toEqual([]);

    expect(await cli(['resume', name, '--budget', '1'])).toMatchObject({ status: 0 });
    const status = await space.finished(name, 300);
    expect(status).toMatchObject({ phase: 'Succeeded', usage: { usd: expect.closeTo(billed(), 6) } });
    expect(status.output).toContain('# Triaged 500 of 500');
    expect(requests).toHaveLength(500);
    expect(new Set(requests.map(({ prompt }) => /REPORT-\d+-END/.exec(prompt)?.[0])).size).toBe(500);
    expect(mostInAMinute(requests)).toBeLessThanOrEqual(triage.spec.agents[0].rateLimit.requestsPerMinute);
    expect(await space.names('workflows')).toHaveLength(1);
    await expect
      .poll(() => getNotifications(space))
      .toEqual([
        expect.stringContaining(`skillwave resume ${name} --budget usd=0.08 -n ${space.name}`),
        expect.stringContaining('has succeeded, for $'),
      ]);
  });

  it('a rate limit holds across two runs', async ({ space, serve, expect }) => {
    const { requests } = await serve();
    const spec = {
      agents: [{ id: 'limited', type: 'openai', model: 'test-model', rateLimit: { requestsPerMinute: 4 } }],
      pods: 'Shared',
      steps: ['a', 'b', 'c'].map((id) => ({ id, agent: 'limited', description: `Do ${id}.` })),
    };
    await Promise.all([space.run('one', spec), space.run('two', spec)]);
    expect(requests).toHaveLength(6);
    expect(mostInAMinute(requests)).toBeLessThanOrEqual(4);
  });

  it('the webhook reports a question, escaped, while another step runs, and then a failure', async ({
    space,
    serve,
    cli,
    expect,
  }) => {
    const slow = createGate();
    const question = 'Ask <!channel> & <http://a.test|us>?';
    await serve(({ prompt }) =>
      prompt.includes('SLOW') ? slow.opened.then(() => 'Done.') : { calls: [{ name: 'ask', input: { question } }] },
    );
    const steps = [
      { id: 'slow', description: 'SLOW' },
      { id: 'in doubt', tools: ['ask'], description: 'Ask.' },
    ];
    await space.apply(workflow('asking', { ...modelSpec, steps }));
    await expect.poll(() => getNotifications(space), longPoll).toHaveLength(1);
    expect(getNotifications(space)[0]).toContain('Ask &lt;!channel&gt; &amp; &lt;http://a.test|us&gt;?');
    expect(getNotifications(space)[0]).toContain(`skillwave answer asking 'in doubt' TEXT --wait 1 -n ${space.name}`);
    await expect.poll(async () => (await space.get('asking')).status).toMatchObject({ phase: 'Running', waiting: 1 });

    slow.open();
    await cli(['reject', 'asking', 'in doubt']);
    await expect
      .poll(() => getNotifications(space).slice(1))
      .toEqual([expect.stringMatching(/has failed[^]*skillwave retry asking/)]);
  });

  it('view and edit cover runs, outputs need a role of their own, and no role writes records', async ({
    space,
    folder,
    expect,
  }) => {
    const [viewer, editor, reader] = await Promise.all([
      createUser({ space, folder }, 'viewer', ['view']),
      createUser({ space, folder }, 'admin', ['admin']),
      createUser({ space, folder }, 'reader', ['skillwave-outputs']),
    ]);
    await editor.kubectl(
      ['create', '-f', '-'],
      JSON.stringify(workflow('held', { steps: [{ id: 'gate', approval: 'Go?' }] })),
    );
    await expect.poll(() => viewer.kubectl(['get', 'swf', 'held'])).toContain('AwaitingApproval');
    expect(await editor.cli(['suspend', 'held'])).toMatchObject({ status: 0 });
    expect((await space.get('held')).status).toMatchObject({
      phase: 'Suspended',
      message: expect.stringContaining(editor.user),
    });
    expect(await reader.cli(['get', 'held', '-o', 'json'])).toMatchObject({ stdout: expect.stringContaining('Go?') });

    const table = async (...what: string[]) => Promise.all([viewer, editor, reader].map(({ may }) => may(...what)));
    expect(await table('create', 'workflowtemplates')).toEqual([false, true, false]);
    expect(await table('create', 'runcommands')).toEqual([false, true, false]);
    expect(await table('patch', 'workflowtemplates', '--subresource=status')).toEqual([false, false, false]);
    for (const kind of ['runrecords', 'runblobs']) {
      expect(await table('list', kind)).toEqual([false, false, true]);
      for (const verb of ['create', 'delete']) expect(await table(verb, kind)).toEqual([false, false, false]);
    }
  });

  it("a run waits for its template, explains why it can't be suspended meanwhile, and outlives the template", async ({
    space,
    cli,
    expect,
  }) => {
    await space.apply(workflow('early', { templateRef: { name: 'late' }, inputs: { word: 'OWN' } }));
    await expect
      .poll(async () => (await space.get('early')).status)
      .toMatchObject({ phase: 'Pending', reason: 'TemplateMissing' });
    expect((await cli(['suspend', 'early'])).stderr).toMatch(/not started yet.*no WorkflowTemplate "late"/);

    const steps = [{ id: 'say', approval: 'Go?', description: 'FIRST {word}' }];
    await space.apply(template('late', { ...echoSpec, inputs: { word: null }, steps }));
    await expect
      .poll(async () => (await space.get('early')).status)
      .toMatchObject({ phase: 'Blocked', template: 'late' });
    await space.kubectl(['delete', 'swft', 'late']);
    await cli(['approve', 'early', 'say']);
    expect((await space.succeeded('early')).output).toContain('FIRST OWN');
    expect(await space.names('workflows', 'skillwave.dev/template=late')).toHaveLength(1);
  });

  it('a command for an unknown run is refused and removed, and other commands are deleted with their Workflow', async ({
    space,
    expect,
  }) => {
    await space.run('done', echoing);
    const run = await space.get('done');
    const by = (await space.kubectl(['auth', 'whoami', '-o', 'jsonpath={.status.userInfo.username}'])).trim();
    const send = (fields: object) =>
      space.kubectl(
        ['create', '-f', '-', '-o', 'name'],
        JSON.stringify(command(run, { action: 'Cancel', by, ...fields })),
      );
    const stray = (await send({ workflow: 'other' })).trim();
    await expect.poll(() => getJson(['-n', space.name, stray])).toMatchObject({ status: { phase: 'Refused' } });
    const own = (await send({})).trim();
    await expect(send({ note: 'x'.repeat(20_000) })).rejects.toThrow(/spec\.note: Too long/);
    await expect.poll(() => space.names('runcommands')).toEqual([own]);
    await space.kubectl(['delete', 'workflow', 'done']);
    await expect.poll(() => space.names('runcommands')).toEqual([]);
  });
});

// A message is lost if its commit is in flight when the leader stops, so these tests are not concurrent.
describe('unattended, through a change of leader', { timeout: 400_000 }, () => {
  it('a review waits with no pod, survives a restart, and is approved by a user who may only approve', async ({
    space,
    serve,
    cli,
    folder,
    expect,
    onTestFinished,
  }) => {
    const git = await startGitServer({ host: cluster.host, files: { 'pay.js': 'exact\n' } });
    onTestFinished(() => git.close());
    git.git('checkout', '-qb', 'topic');
    git.commit({ 'pay.js': 'Math.floor\n', 'tax.js': 'new\n' });
    const { requests } = await serve(() => JSON.stringify({ status: 'pass', summary: 'Looked.', findings: [] }));
    const spec = { templateRef: { name: 'review-pull-request' }, inputs: { repository: git.url, head: 'topic' } };
    await space.apply(shipped('review_pull_request'), workflow('review', spec));

    const waiting = { phase: 'Blocked', reason: 'AwaitingApproval', waiting: 1 };
    await expect.poll(async () => (await space.get('review')).status, longPoll).toMatchObject(waiting);
    await expect.poll(() => space.pods()).toEqual([]);
    await replaceLeader();
    await expect.poll(() => space.events()).toContainEqual(expect.stringMatching(/^TookOver/));
    const run = await space.get('review');
    expect(run.status).toMatchObject(waiting);
    expect(await space.jobs()).toEqual([]);

    const approver = await createUser({ space, folder }, 'approver', ['skillwave-approver']);
    const send = (fields: object) => approver.kubectl(['create', '-f', '-'], JSON.stringify(command(run, fields)));
    await expect(approver.kubectl(['label', 'workflow', 'review', 'a=b'])).rejects.toThrow('forbidden');
    for (const by of ['release-manager', undefined]) {
      await expect(send({ action: 'Approve', step: 'approve', by })).rejects.toThrow(`Write by: "${approver.user}"`);
    }
    for (const fields of [{ action: 'Cancel' }, { action: 'Resume', budget: { tokens: 1e9 } }]) {
      await expect(send({ ...fields, by: approver.user })).rejects.toThrow('you may approve, reject and answer');
    }
    expect(await approver.cli(['approve', 'review', 'approve', '--note', 'Ship it.'])).toMatchObject({ status: 0 });

    await space.succeeded('review');
    expect((await cli(['output', 'review'])).stdout).toContain(`Approved by ${approver.user}: Ship it.`);
    expect(requests).toHaveLength(3);
    await expect.poll(() => space.events()).toContain(`Approved: step "approve" was approved by ${approver.user}`);
    await expect
      .poll(() => getNotifications(space))
      .toEqual([
        expect.stringContaining(`skillwave approve review approve --wait 1 -n ${space.name}`),
        expect.stringContaining('has succeeded'),
      ]);
  });

  it('the next leader sends the messages that were queued when the previous one stopped', async ({ space, expect }) => {
    const [slow, first] = [createGate(), await leader()];
    answering = slow.opened;
    const gated = { steps: [{ id: 'gate', approval: 'Go?' }] };
    await space.apply(workflow('one', gated), workflow('two', gated));
    for (const run of ['one', 'two']) {
      await expect.poll(async () => (await space.get(run)).status).toMatchObject({ reason: 'AwaitingApproval' });
    }
    await expect.poll(() => getNotifications(space)).toHaveLength(1);

    await system.kubectl(['delete', 'pod', first, '--wait=false']);
    await expect.poll(leader).not.toBe(first);
    slow.open();
    await waitForControllers();
    await expect.poll(() => new Set(getNotifications(space)).size).toBe(2);
  });
});
