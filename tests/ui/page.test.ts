import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { setUpLocalCli, modelSpec, longPoll } from '../support/local.ts';
import { failed, succeeded } from '../support/run.ts';
import { executablePath, expectText, openPage } from './browser.ts';
import { createLargeRun } from './large-run.ts';
import { startUiServer } from './server.ts';

const MARKUP =
  '<img src="http://127.0.0.1:1/a.png" onerror="document.title=1"><script>document.title=1</script> ![b](http://127.0.0.1:1/b.png)';

describe.skipIf(!executablePath)('in Chromium, the web UI', { timeout: 180_000 }, () => {
  it('follows a live run, shows markup as text, and continues the run once a step is approved', async () => {
    let release!: (reply: string) => void;
    const held = new Promise<string>((resolve) => (release = resolve));
    const machine = await setUpLocalCli(({ prompt }) => (prompt.includes('DRAFT') ? held : 'Shipped.'));
    const page = await openPage((await startUiServer(machine)).address);
    await page.getByText('No runs yet').waitFor();

    const steps = [
      { id: 'draft', skills: ['pr_review'], description: 'DRAFT it.' },
      { id: 'ship', dependsOn: ['draft'], approval: 'Ship it?', description: 'Ship it.' },
    ];
    const running = machine.run('run', machine.workflow({ ...modelSpec, steps }));
    await page.getByRole('link', { name: /^test-/ }).click();
    await expectText(page.getByRole('region', { name: 'Wave 1' }), /Healthy[^]*draft/);
    await page.getByRole('link', { name: /^draft/ }).press('Enter');
    const panel = page.getByRole('complementary', { name: 'Step draft' });
    release(MARKUP);
    await expectText(panel.getByRole('log'), MARKUP);
    expect(await page.locator('main :is(img, script)').count()).toBe(0);
    await panel.getByRole('link', { name: 'Prompt' }).click();
    await expectText(panel.getByRole('list', { name: 'Shares of the prompt' }), /pr_review\s+[1-9]\d%/);
    await page.keyboard.press('Escape');
    await panel.waitFor({ state: 'detached' });

    expect((await running).status).toBe(3);
    const attention = page.getByRole('region', { name: 'Needs attention' });
    await expectText(attention, /Blocked in wave 2[^]*Ship it\?[^]*Approve to let it go ahead/);
    await attention.getByRole('button', { name: 'Approve' }).press('Enter');
    await page.keyboard.type('Looks right.');
    await page.keyboard.press('Enter');
    await expectText(page.getByRole('status'), 'Succeeded');
    expect(await machine.json('get', 'test', '--local')).toMatchObject({
      output: 'Shipped.',
      decisions: [{ action: 'Approve', step: 'ship', note: 'Looks right.' }],
    });
  });

  it("creates, edits and deletes a skill, whose edit is in the next run's prompt", async () => {
    const machine = await setUpLocalCli();
    mkdirSync(join(machine.folder, 'skills'));
    const file = join(machine.folder, 'skills/tide-tables/SKILL.md');
    const page = await openPage(`${(await startUiServer(machine, '--catalog', 'skills')).address}#/skills`);

    await page.getByRole('link', { name: 'New skill' }).click();
    await page.getByLabel(/^Name/).fill('tide-tables');
    await page.getByLabel('Template').selectOption('Review checklist');
    await page.getByRole('button', { name: 'Create' }).click();
    const text = page.getByLabel('tide-tables/SKILL.md');
    expect(await text.inputValue()).toBe(readFileSync(file, 'utf8'));
    expect(await text.inputValue()).toContain('Is anything missing?');

    const edited = `---\nname: tide-tables\ndescription: Reads tide tables.\n---\nMind the spring tide. ${MARKUP}\n`;
    await text.fill(edited);
    await expectText(page.getByRole('region', { name: 'Preview' }), `Mind the spring tide. ${MARKUP}`);
    expect(await page.locator('main :is(img, script)').count()).toBe(0);
    const address = page.url();
    const asked = page.waitForEvent('dialog');
    await page.evaluate('history.back()');
    await (await asked).dismiss();
    await expect.poll(() => page.url(), longPoll).toBe(address);
    expect(await text.inputValue()).toBe(edited);
    machine.file('skills/tide-tables/SKILL.md', '---\nname: tide-tables\ndescription: Newer.\n---\nNewer.\n');
    await page.getByRole('button', { name: 'Save' }).click();
    await expectText(page.getByRole('alert'), 'has changed since it was read');
    await page.getByRole('button', { name: 'Replace it with mine' }).click();
    await expectText(page.getByRole('status'), /^Saved/);

    const steps = [{ id: 'a', skills: ['tide-tables'], description: 'Plan the crossing.' }];
    await machine.run('run', machine.workflow({ ...modelSpec, steps }), '--catalog', 'skills');
    expect(machine.requests[0]?.text).toContain('Mind the spring tide.');

    await page.getByRole('link', { name: 'Skills' }).click();
    await page.getByLabel('Task').fill('read the tide tables');
    await page.keyboard.press('Enter');
    await expectText(page.getByRole('region', { name: 'Router' }), /tide-tables\s+Chosen/);
    await page.getByRole('list', { name: 'Skills' }).getByRole('link', { name: 'tide-tables' }).click();
    await page.getByRole('button', { name: 'Delete' }).click();
    await page.getByRole('dialog').waitFor();
    expect(existsSync(file)).toBe(true);
    await page.getByRole('dialog').getByRole('button', { name: 'Delete' }).click();
    await expect(page.getByRole('list', { name: 'Skills' }).innerText()).resolves.not.toContain('tide-tables');
    expect(existsSync(join(file, '..'))).toBe(false);
  });

  it('links a rerun to its comparison with the original, and records feedback on a step', async () => {
    const machine = await setUpLocalCli(({ prompt }) => (prompt.includes('Be brief') ? 'Fine.' : MARKUP));
    const write = (body: string) =>
      machine.file('skills/tone/SKILL.md', `---\nname: tone\ndescription: Tone.\n---\n${body}\n`);
    const steps = [
      { id: 'kept', description: 'Be brief.' },
      { id: 'toned', skills: ['tone'], description: 'Write.' },
    ];
    write('Be brief and kind.');
    const first = await machine.json('run', machine.workflow({ ...modelSpec, steps }), '--catalog', 'skills');
    write('Be long and kind.');
    const second = await machine.json('rerun', first.name, '--local');
    const { address, api } = await startUiServer(machine);
    const page = await openPage(`${address}#/runs/${second.name}?step=kept`);
    await expectText(page.getByRole('complementary'), `Reused from ${first.name}`);
    await page.getByRole('link', { name: 'Prompt' }).click();
    await expectText(page.getByRole('complementary'), 'Be brief.');

    await page.getByRole('button', { name: 'Give feedback' }).click();
    await page.getByLabel('What happened').selectOption('correct');
    await page.getByLabel(/^Note/).fill('Too curt.');
    await page.keyboard.press('Enter');
    await page.getByRole('link', { name: '25', exact: true }).click();
    await expectText(page.getByRole('table', { name: 'Clarification debt' }), /kept\s+correct\s+\+25[^]*Too curt\./);

    await page.getByRole('link', { name: 'Compare with its origin' }).click();
    await expectText(page.getByRole('status'), /^Passed/);
    expect(await page.getByRole('region', { name: 'tone (body)' }).locator('mark').allInnerTexts()).toEqual([
      'brief',
      'long',
    ]);
    await page.getByRole('link', { name: 'toned' }).click();
    await expectText(page.getByRole('region', { name: 'Step toned' }).getByRole('region', { name: 'Output' }), MARKUP);
    expect(await page.locator('main :is(img, script)').count()).toBe(0);
    await page.getByLabel('Before').selectOption(second.name);
    await page.getByText('No step differs').waitFor();
    for (const path of [`${first.name}/diff/nothing`, `${first.name}/diff/${second.name}/steps/nothing`])
      expect(await api('GET', `/runs/${path}`)).toMatchObject({ status: 404 });
  });

  it('collapses a run of 5,000 steps, links to its one failed item, and says when the server is gone', async () => {
    const machine = await setUpLocalCli();
    const { commit } = await createLargeRun(join(machine.folder, 'kept/runs'));
    const server = await startUiServer(machine);
    const page = await openPage(`${server.address}#/runs/large`);
    await expectText(page.getByRole('region', { name: 'Wave 2' }), '2,980/3,000');
    await expectText(page.getByRole('region', { name: 'Wave 1', exact: true }), '994 more steps');
    await expectText(page.getByRole('region', { name: 'Waves 3–1,001' }), '999 steps');
    const expectFewElements = async () => expect(await page.locator('main *').count()).toBeLessThan(1500);
    await expectFewElements();

    await commit(succeeded('each:2980'), failed('each:2999'));
    await expectText(page.getByRole('region', { name: 'Wave 2' }), /Failed[^]*2,981\/3,000/);
    await expectText(page.getByRole('region', { name: 'Needs attention' }), /Failed in wave 2\s+each:2999[^]*It broke/);
    await page.getByRole('region', { name: 'Wave 2' }).getByRole('link', { name: /^each/ }).click();
    await expectText(page.getByRole('complementary').getByRole('row').nth(1), 'each:2999');
    await page.keyboard.press('Escape');
    await page.getByRole('complementary').waitFor({ state: 'detached' });
    for (const [tab, rows] of [
      ['Timeline', '2,000'],
      ['Steps', '4,999'],
    ]) {
      await page.getByRole('link', { name: tab, exact: true }).click();
      await page.getByText(`1–50 of ${rows}`).waitFor();
      await expectFewElements();
    }
    await page.keyboard.press('/');
    await page.keyboard.type('link-777');
    await expectText(page.locator('tbody'), /^link-777\s+780\s+Waiting[\s\d–]*$/);

    process.kill(server.pid, 'SIGINT');
    await expectText(page.getByRole('alert'), 'The server does not answer');
    expect((await server.ended).status).toBe(0);
  });
});
