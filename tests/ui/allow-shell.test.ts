import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { setUpLocalCli, modelSpec } from '../support/local.ts';
import { executablePath, expectText, openPage } from './browser.ts';
import { startUiServer } from './server.ts';

it.skipIf(!executablePath)(
  'in Chromium, approves a script that can run what a model wrote only if the server has --allow-shell',
  { timeout: 180_000 },
  async () => {
    const machine = await setUpLocalCli();
    const steps = [
      { id: 'write', description: 'Write.', tools: ['edit'] },
      { id: 'later', dependsOn: ['write'], approval: 'Go?', run: 'touch "$HOME/ran"' },
    ];
    const { name } = await machine.json(
      'run',
      machine.workflow({ ...modelSpec, workspace: {}, steps }),
      '--allow-shell',
    );
    const approveWith = async (...flags: string[]) => {
      const page = await openPage(`${(await startUiServer(machine, ...flags)).address}#/runs/${name}`);
      await page.getByRole('region', { name: 'Needs attention' }).getByRole('button', { name: 'Approve' }).click();
      await page.getByRole('dialog').getByRole('button', { name: 'Approve' }).click();
      return page;
    };

    await expectText((await approveWith()).getByRole('dialog').getByRole('alert'), /step "later".*--allow-shell/);
    expect((await machine.json('get', name, '--local')).decisions).toEqual([]);

    await expectText((await approveWith('--allow-shell')).getByRole('status'), 'Succeeded');
    expect(existsSync(join(machine.folder, 'ran'))).toBe(true);
  },
);
