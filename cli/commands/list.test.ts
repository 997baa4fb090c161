import { join } from 'node:path';
import { expect, it } from 'vitest';
import { answer, scriptedApi } from '../../tests/support/api-server.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { listCommand } from './inspect.ts';

const list = listCommand.action;

it('says what a Pending run waits for', async () => {
  const late = {
    metadata: { name: 'late', creationTimestamp: '2026-01-01T00:00:00Z' },
    status: { phase: 'Pending', reason: 'StorageFull', message: 'the namespace has used its storage budget' },
  };
  const { api } = await scriptedApi((_, response) => answer(response, 200, { items: [late], metadata: {} }));
  const config = JSON.stringify({
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    clusters: [{ name: 'test', cluster: { server: api.server } }],
    users: [{ name: 'test', user: {} }],
  });
  const terminal = fakeTerminal({ KUBECONFIG: join(scratch({ config }), 'config') });
  await list({}, terminal);
  expect(terminal.printed.stdout).toMatch(/WAITS FOR\nlate +Pending \(StorageFull\).*has used its storage budget\n$/);
});
