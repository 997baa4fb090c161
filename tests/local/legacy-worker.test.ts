// The worker of release 0.1.0, built from its commit, against this controller. Delete with engine/driver/legacy-worker.ts.
import { execFileSync, spawn } from 'node:child_process';
import { EventEmitter, on, once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, it, onTestFinished } from 'vitest';
import { createAgentLayer, mergeCatalogs } from '../../core/catalog/layers.ts';
import { takeCatalogSnapshot } from '../../core/catalog/pack/write.ts';
import { MiB } from '../../core/limits.ts';
import { replay } from '../../core/run/replay.ts';
import { LogReader } from '../../engine/log/log.ts';
import { agentStep } from '../support/attempt.ts';
import { startModelServer } from '../support/model-server.ts';
import { noise } from '../support/noise.ts';
import { repository } from '../support/paths.ts';
import { setUpProtocol } from '../support/protocol.ts';
import { started } from '../support/run.ts';
import { scratch } from '../support/scratch.ts';

const RELEASED_COMMIT = '861a8a9bffdc52c5ff4b4b8859014da9b93be336';

/** Bundles the released source. Its libraries come from today's node_modules. */
async function buildReleasedWorker() {
  const folder = scratch({ 'package.json': '{"type": "module"}' });
  const archive = ['archive', RELEASED_COMMIT, 'core', 'proto', 'worker'];
  execFileSync('tar', ['-x', '-C', folder], {
    input: execFileSync('git', archive, { cwd: repository, maxBuffer: 64 * MiB }),
  });
  symlinkSync(join(repository, 'node_modules'), join(folder, 'node_modules'));
  await build({
    entryPoints: [join(folder, 'worker/main.ts')],
    outdir: join(folder, 'dist'),
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
  return join(folder, 'dist/main.js');
}

it('runs a chain on released workers, which send and receive long outputs and checkpoints whole', async () => {
  const worker = await buildReleasedWorker();
  const long = noise('released', MiB / 4);
  // The second step's first call fails, so its retry is assigned the long prompt as a checkpoint.
  const replies = [long, '', 'Done.'];
  const model = await startModelServer({ reply: () => replies.shift() ?? 'Unexpected.' });
  onTestFinished(() => model.close());
  const agents = createAgentLayer([{ id: 'writer', type: 'openai', baseUrl: model.url }]);
  const { pin, parts } = takeCatalogSnapshot(mergeCatalogs([agents]), 'all');
  const catalogFolder = scratch(Object.fromEntries(parts));
  const stepWith = (id: string, dependsOn: string[]) => ({
    ...agentStep({}, { id, catalog: pin.digest }),
    dependsOn,
    retries: 1,
  });

  const launches = new EventEmitter();
  const requests = on(launches, 'launch');
  const { serve, settingsOf, store } = await setUpProtocol(started([stepWith('a', []), stepWith('b', ['a'])]), {
    launcher: { launch: ({ worker: number }) => void launches.emit('launch', number), markNeeded() {}, stop() {} },
  });
  const { address } = await serve();
  // One worker for the first step, and one for each attempt of the second.
  for (let launched = 0; launched < 3; launched++) {
    const [number] = (await requests.next()).value as [number];
    const settings = JSON.stringify(settingsOf(address, number, `pod${number}`));
    const env = { SKILLWAVE_WORKER: settings, SKILLWAVE_CATALOG_DIR: catalogFolder };
    const child = spawn(process.execPath, [worker], { env, stdio: ['ignore', 'ignore', 'inherit'] });
    onTestFinished(() => void child.kill());
    expect(await once(child, 'exit')).toEqual([0, null]);
  }

  const run = replay(await new LogReader(store, new AbortController().signal).readNew());
  expect([run.finished?.phase, run.steps.get('b')?.output]).toEqual(['Succeeded', { text: 'Done.' }]);
  expect(model.requests.map(({ text }) => text.includes(long))).toEqual([false, true, true]);
}, 120_000);
