import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { repository } from '../support/paths.ts';

it(
  'refuses each bomb and each input past a limit by name, within a heap of 128 MiB',
  { timeout: 300_000 },
  async () => {
    const args = ['--max-old-space-size=128', '--import', 'tsx', 'tests/support/bombs.ts'];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: repository, env: {} });
    const outcomes = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(outcomes.length).toBeGreaterThan(50);
    expect(outcomes.filter(({ said, refusal }) => !said.includes(refusal))).toEqual([]);
    // Buffers lie outside the heap, and each compressed bomb holds 1 GiB.
    expect(outcomes.at(-1).peakMiB).toBeLessThan(600);
  },
);
