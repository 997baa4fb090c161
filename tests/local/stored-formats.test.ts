import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { LocalRun } from '../../client/local/runs.ts';
import { createKubernetesStore } from '../../controller/storage/kubernetes-store.ts';
import type { S3Bucket } from '../../controller/storage/s3-bucket.ts';
import { S3RunStore } from '../../controller/storage/s3-run-store.ts';
import { runBlobSchema, runRecordSchema } from '../../core/api/crds/schemas.ts';
import { readCatalogText } from '../../core/catalog/catalog.ts';
import { toObjectDocument } from '../../core/parse/document.ts';
import { runEventSchema } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { loadTemplateObject, loadWorkflowObject } from '../../core/workflow/definition.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { LogReader } from '../../engine/log/log.ts';
import { migrateEventKind } from '../../engine/log/migrate.ts';
import { createFakeApi, abbreviate, clusterRun, readJson, readRun, signal } from '../fixtures/reading.ts';
import { book, files, LOGO, LONG_OUTPUT, reply } from '../fixtures/scenario.ts';
import { setUpLocalCli } from '../support/local.ts';
import { memoryStore } from '../support/memory-store.ts';
import { readLayer } from '../support/packs.ts';
import { writeFiles } from '../support/scratch.ts';

const stored = join(import.meta.dirname, '../fixtures/stored');
const versions = readdirSync(stored);

/** What each run of a version must read as. The file lists event kinds under the names of that version. */
function readExpected(version: string) {
  const expected = readJson(join(stored, version, 'expected.json'));
  for (const run of Object.values<{ kinds?: string[] }>(expected)) {
    run.kinds &&= run.kinds.map((kind) => String(migrateEventKind(kind))).sort();
  }
  return expected;
}

it('has a fixture for every kind of event; tests/fixtures/add-version.ts creates them', () => {
  const runs = versions.flatMap((version) => Object.values(readExpected(version)));
  const held = new Set(runs.flatMap((run) => Object(run).kinds));
  expect(runEventSchema.options.map(({ shape }) => shape.kind.value).filter((kind) => !held.has(kind))).toEqual([]);
});

describe.each(versions)('what version %s stored', (version) => {
  const at = (path: string) => join(stored, version, path);
  const text = (path: string) => readFileSync(at(path), 'utf8');
  const expected = readExpected(version);
  const local = (name: string) => new LocalRun(at('runs'), `${name}-000000`);
  const catalog = () => readLayer(parseAllDocuments(text('cluster/catalog.yaml')).map((each) => each.toJS()));

  async function setUpWithStoredRuns() {
    const user = await setUpLocalCli(reply);
    cpSync(at('runs'), join(user.folder, 'kept/runs'), { recursive: true });
    return user;
  }

  function inCluster(path: string, s3: S3RunStore | 'off') {
    const objects = readJson(at(path));
    for (const { kind, spec } of objects) {
      expect((kind === 'RunRecord' ? runRecordSchema : runBlobSchema).shape.spec.parse(spec)).toEqual(spec);
    }
    return createKubernetesStore(createFakeApi(objects), clusterRun, { s3 });
  }

  it('gives a finished run its outputs, usage and transcript, with threads and resets', async () => {
    const run = await readRun(local('finished').store);
    expect(run).toMatchObject(expected.finished);
    expect(run).toMatchObject({ phase: 'Succeeded', output: abbreviate(LONG_OUTPUT) });
    expect(Object.fromEntries(run.steps.map(({ id, phase, output }) => [id, output ?? phase]))).toMatchObject({
      lead: 'Led.',
      read: abbreviate(book.answer),
      'each:1': 'b',
      script: 'scripted',
      broken: 'Failed',
      never: 'Skipped',
    });
    for (const passage of [/^lead \| delegate .* \| call/, /^read \| hand-off \| /, /^script \| log \| noted/]) {
      expect(run.transcript).toContainEqual(expect.stringMatching(passage));
    }
  });

  it("prints that run's output and its patch through the CLI", async () => {
    const { run } = await setUpWithStoredRuns();
    const [output, patch] = await Promise.all([
      run('output', 'finished', '--local'),
      run('output', 'finished', '--local', '--patch'),
    ]);
    expect(output.stdout.trimEnd()).toBe(LONG_OUTPUT);
    expect(patch.stdout).toMatch(/^\+\+\+ b\/book\.txt$[^]*^\+THE END$/m);
  });

  it('finishes a run that waits for an answer, with its pinned skill, and repeats no call', async () => {
    expect(await readRun(local('waiting').store)).toMatchObject({ ...expected.waiting, phase: 'Blocked' });
    const { json, requests } = await setUpWithStoredRuns();
    expect(await json('answer', 'waiting', 'order', 'red', '--local')).toMatchObject({
      status: 0,
      phase: 'Succeeded',
      output: 'Confirmed: Ordered red',
      usage: { inputTokens: 30, outputTokens: 15, usd: expect.closeTo(0.06) },
    });
    expect(requests).toMatchObject([
      { turn: 2, text: expect.stringContaining('Order ink.') },
      { turn: 1, text: expect.stringContaining('Sign as THE TEAM.') },
    ]);
  });

  it('keeps the feedback on a run, and reuses every step of its rerun', async () => {
    const { folder, json, requests } = await setUpWithStoredRuns();
    const { name, rerunOf } = await json('get', 'judged', '--local');
    expect(await readRun(new LocalRun(at('runs'), name).store)).toMatchObject(expected[name]);
    expect((await json('get', rerunOf, '--local')).debt).toMatchObject({ points: 25, events: [{ note: 'Shorter.' }] });
    writeFiles(folder, files);
    expect(await json('rerun', name, '--local', '--catalog', 'catalog')).toMatchObject({ status: 0, output: 'y' });
    expect(requests).toEqual([]);
  });

  it('reads logs with paused scheduling, plans and stalls as that version did', async () => {
    for (const name of readdirSync(at('simulated'))) {
      const store = memoryStore();
      store.records.push(...text(`simulated/${name}`).trim().split('\n'));
      expect(await readRun(store, false)).toMatchObject(expected[`simulated/${name}`]);
    }
  });

  it('reads RunRecord and RunBlob objects whose payloads are encrypted in S3', async () => {
    const get: S3Bucket['get'] = async (key) => readFileSync(at(`s3/${key}`));
    const s3 = new S3RunStore({ get } as S3Bucket, 'install', { namespace: 'any', service: 'any' });
    expect(await readRun(inCluster('cluster/with-s3.json', s3))).toMatchObject(expected.finished);
  });

  it('reads an archive as the same run, with its transcript expired', async () => {
    const run = await readRun(inCluster('cluster/expired.json', 'off'));
    expect(run).toMatchObject({ ...expected.finished, transcript: expected.expired.transcript });
    expect(new Set(run.transcript.map((line) => line.split(' | ').at(-1)))).toEqual(new Set(['expired']));
  });

  it("opens a pushed catalog, and a run's snapshot of it", async () => {
    const pushed = catalog();
    expect(pushed.problems).toEqual([]);
    expect(pushed.agents.get('m')).toMatchObject({ model: 'scripted', price: { input: 1000, output: 2000 } });
    expect(pushed.mcpServers.get('notes')?.transport).toMatchObject({ command: 'notes', args: ['serve'] });
    expect(pushed.tools.get('read')?.description).toBe('Reads files.');
    const run = local('finished');
    const { pin } = replay(await new LogReader(run.store, signal).readNew()).started!;
    for (const each of [pushed, await run.catalogs.open(pin, pin.parts)]) {
      const house = each.skills.get('house')!;
      const logo = each.libraries.get(house.library)!.get(`${house.folder}/logo.bin`)!;
      expect([readCatalogText(each, house.body), ...each.read(logo)]).toEqual(['Write PLAINLY.', ...LOGO]);
    }
  });

  it('makes a run of a Workflow and its WorkflowTemplate', () => {
    const [workflow, template] = ['workflow', 'template'].map((name) =>
      toObjectDocument(parse(text(`cluster/${name}.yaml`))),
    );
    expect(loadTemplateObject(template!).spec.schedule).toMatchObject({ cron: '0 9 * * 1', timeZone: 'Europe/Oslo' });
    expect(expandWorkflow(loadWorkflowObject(workflow!, template), catalog(), 'default')).toMatchObject({
      inputs: { thing: 'ink' },
      steps: [{ spec: { id: 'order', tools: ['ask'] } }, { spec: { id: 'confirm', skills: ['sign'] } }],
    });
  });
});
