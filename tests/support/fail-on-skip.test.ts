import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { repository } from './paths.ts';
import { scratch } from './scratch.ts';

function runSuite(source: string) {
  const config = `import { FailOnSkip } from ${JSON.stringify(join(import.meta.dirname, 'fail-on-skip.ts'))};
    export default { test: { globals: true, tags: [{ name: 'optional' }], reporters: [new FailOnSkip()] } };`;
  const cwd = scratch({ 'vitest.config.mjs': config, 'a.test.js': `it('runs', () => {});\n${source}` });
  const vitest = join(repository, 'node_modules/vitest/vitest.mjs');
  return spawnSync(process.execPath, [vitest, 'run'], { cwd, env: { PATH: process.env.PATH }, encoding: 'utf8' });
}

it('fails a run with skipped tests, and names them', () => {
  const { status, stderr } = runSuite(`
    describe.skipIf(true)('with helm', () => it('renders', () => {}));
    it('mounts', ({ skip }) => skip());`);
  expect(status).toBe(1);
  expect(stderr).toMatch(/a.test.js: with helm > renders\n.*a.test.js: mounts/);
});

it('lets an optional test be skipped', () => {
  const { status } = runSuite("describe.skipIf(true)('samples', { tags: ['optional'] }, () => it('reads', () => {}));");
  expect(status).toBe(0);
});
