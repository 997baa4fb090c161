import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { repository } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

/** Returns the files in which the repository's linter reports one of these rules. */
function lint(rules: RegExp, files: Record<string, string>) {
  const config = ['.oxlintrc.json', 'scripts/lint-imports.js'].map((path) => [
    path,
    readFileSync(join(repository, path)),
  ]);
  const cwd = scratch({ ...files, ...Object.fromEntries(config), 'package.json': '{"type": "module"}' });
  const { stdout } = spawnSync(join(repository, 'node_modules/.bin/oxlint'), ['--format', 'json'], { cwd });
  const { diagnostics } = JSON.parse(String(stdout)) as { diagnostics: { code: string; filename: string }[] };
  return diagnostics
    .filter(({ code }) => rules.test(code))
    .map(({ filename }) => filename)
    .sort();
}

it('rejects only the imports that break the layering', () => {
  const refused = {
    'core/run/a.ts': "import '../../engine/log/log.ts';",
    'core/b.ts': "export type { Attempt } from '../worker/attempt.ts';",
    'core/c.ts': "import '../proto/transport.ts';",
    'core/d.ts': "import '@grpc/grpc-js';",
    'core/e.ts': "export type Io = import('../cli/terminal.ts').Io;",
    'engine/a.ts': "import '../kube/client.ts';",
    'kube/a.ts': "import '../core/clock.ts';",
    'controller/a.ts': "import '../worker/session/session.ts';",
    'controller/b.ts': "import '@ai-sdk/openai';",
    'controller/c.ts': "await import('../cli/terminal.ts');",
    'worker/a.ts': "import '../engine/decide/decide.ts';",
    'worker/b.ts': "import '@kubernetes/client-node';",
    'client/a.ts': "import '../controller/storage/quota.ts';",
    'server/a.ts': "import '../cli/terminal.ts';",
  };
  const allowed = {
    'cli/a.ts': "import '../controller/storage/quota.ts';\nimport '../worker/attempt.ts';",
    'controller/d.ts': "import '../core/clock.ts';\nimport '../proto/generated/skillwave/v1/worker.ts';",
    'worker/c.ts': "import '../core/clock.ts';\nimport '../proto/transport.ts';",
  };
  expect(lint(/no-restricted-imports|layers/, { ...refused, ...allowed })).toEqual(Object.keys(refused).sort());
});

it('refuses a cycle of folders, also one of types that passes through no file twice', () => {
  const chain = {
    'core/a/one.ts': "import '../b/two.ts';",
    'core/b/three.ts': "import '../c/four.ts';",
  };
  expect(lint(/no-folder-cycle/, chain)).toEqual([]);
  expect(lint(/no-folder-cycle/, { ...chain, 'core/c/five.ts': "import type { A } from '../a/six.ts';" })).toHaveLength(
    1,
  );
});

it('refuses a name that two files export', () => {
  const files = { 'core/a.ts': 'export type Verdict = 1;', 'cli/b.ts': 'export const verdict = 1;' };
  expect(lint(/unique-exports/, files)).toEqual([]);
  expect(lint(/unique-exports/, { ...files, 'cli/c.ts': 'export class Verdict {}' })).toHaveLength(1);
});
