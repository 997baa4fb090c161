import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { repository } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

const refused = {
  'core/run/a.ts': "import '../../controller/store/log.ts';",
  'core/b.ts': "export type { Attempt } from '../worker/attempt.ts';",
  'core/c.ts': "import '../proto/transport.ts';",
  'core/d.ts': "import '@grpc/grpc-js';",
  'core/e.ts': "import '../cli/terminal.ts';",
  'controller/a.ts': "import '../worker/session/session.ts';",
  'controller/b.ts': "import '@ai-sdk/openai';",
  'controller/c.ts': "await import('../cli/terminal.ts');",
  'worker/a.ts': "import '../controller/engine/decide.ts';",
  'worker/b.ts': "import '@kubernetes/client-node';",
};
const allowed = {
  'cli/a.ts': "import '../controller/store/log.ts';\nimport '../worker/attempt.ts';",
  'controller/d.ts': "import '../core/clock.ts';\nimport '../proto/generated/skillwave/v1/worker.ts';",
  'worker/c.ts': "import '../core/clock.ts';\nimport '../proto/transport.ts';",
};

it('has a linter that refuses an import across parts, and no other', () => {
  const cwd = scratch({ ...refused, ...allowed, '.oxlintrc.json': readFileSync(join(repository, '.oxlintrc.json')) });
  const { stdout } = spawnSync(join(repository, 'node_modules/.bin/oxlint'), ['--format', 'json'], { cwd });
  const { diagnostics } = JSON.parse(String(stdout)) as { diagnostics: { code: string; filename: string }[] };
  const found = diagnostics.filter(({ code }) => code.includes('no-restricted-imports'));
  expect(found.map(({ filename }) => filename).sort()).toEqual(Object.keys(refused).sort());
});
