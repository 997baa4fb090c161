import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { listChildPids, setUpLocalCli, modelSpec, longPoll, stillRunning } from '../support/local.ts';
import { repository } from '../support/paths.ts';

it('fixes a failed check, and passes the files and the answer to a script that sees no model key', async () => {
  const write = (content: string) => ({ calls: [{ name: 'edit', input: { action: 'create', path: 'a', content } }] });
  const replies = [write('bad\n'), '{"ok": false}', write('good\n'), 'So: {"ok": true}'];
  const { json, workflow, requests } = await setUpLocalCli(({ turn }) => replies[turn - 1]!);
  const report = 'cat a; echo "$INPUT_WHO <$OPENAI_API_KEY$SKILLWAVE_HOME>"; cat "$SKILLWAVE_CONTEXT"';
  const file = workflow({
    ...modelSpec,
    inputs: { who: 'me' },
    workspace: {},
    steps: [
      { id: 'mend', description: 'Mend.', tools: ['edit'], verify: 'grep good a', outputSchema: { type: 'object' } },
      { id: 'report', dependsOn: ['mend'], run: report },
    ],
  });
  const context = { inputs: { who: 'me' }, steps: { mend: { output: { ok: true }, phase: 'Succeeded' } } };
  expect(await json('run', file, '--allow-shell')).toMatchObject({
    status: 0,
    output: `good\nme <>\n${JSON.stringify(context).replace(':true', ': true')}`,
    steps: [{ attempts: 2 }, { attempts: 1 }],
  });
  expect(requests).toHaveLength(4);
});

it('leaves no command running when its worker is killed, and does not repeat that command', async () => {
  const command = 'sleep 600 & echo $! >> "$HOME/pids"; wait';
  const { folder, start, workflow, requests } = await setUpLocalCli(({ turn }) =>
    turn === 1 ? { calls: [{ name: 'shell', input: { command } }] } : 'Done.',
  );
  const file = workflow({ ...modelSpec, steps: [{ id: 'work', description: 'Wait.', tools: ['shell'] }] });
  const { pid, ended } = start('run', file, '--allow-shell');
  const pids = () => (existsSync(join(folder, 'pids')) ? readFileSync(join(folder, 'pids'), 'utf8') : '');
  await expect.poll(pids, longPoll).toMatch(/\n/);
  process.kill(listChildPids(pid)[0]!, 'SIGKILL');

  expect(await ended).toMatchObject({ status: 0, stdout: 'Done.\n' });
  expect(requests.map(({ text }) => text.includes('may have run'))).toEqual([false, true]);
  expect(pids()).toMatch(/^\d+\n$/);
  expect(stillRunning([Number(pids())])).toEqual([]);
});

it("starts a worker from a few files, which hold none of the tools' code", () => {
  const read = (name: string) => readFileSync(join(repository, 'dist', name), 'utf8');
  const loaded = new Set(['worker.js']);
  for (const name of loaded) {
    for (const [, chunk] of read(name).matchAll(/(?:from|import)\s*"\.\/(worker-[\w-]+\.js)"/g)) loaded.add(chunk!);
  }
  const code = [...loaded].map(read).join('').replaceAll('\\\n', '');
  expect(loaded.size).toBeLessThanOrEqual(5);
  expect(code).toContain('MaxTurnsExceeded');
  expect(
    ['runner.sock', 'McpUnavailable', 'InvalidOutputSchema', 'read-tree'].filter((mark) => code.includes(mark)),
  ).toEqual([]);
});
