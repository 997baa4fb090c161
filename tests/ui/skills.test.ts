import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Locator } from 'playwright-core';
import { describe, expect, it } from 'vitest';
import { setUpLocalCli, modelSpec, longPoll } from '../support/local.ts';
import { skillEntry, skillMd } from '../support/skills.ts';
import { executablePath, expectText, openPage } from './browser.ts';
import { startUiServer } from './server.ts';

const expectValue = (where: Locator, text: string) => expect.poll(() => where.inputValue(), longPoll).toBe(text);

/** Opens `#/skills…` with these files as the editable folder. */
async function openSkillsPage(files: Record<string, string>, view = '') {
  const machine = await setUpLocalCli();
  const at = (path: string) => join(machine.folder, 'lib', path);
  const write = (path: string, text: string) => machine.file(`lib/${path}`, text);
  mkdirSync(at(''));
  for (const [path, text] of Object.entries(files)) write(path, text);
  const { address, api } = await startUiServer(machine, '--catalog', 'lib');
  const page = await openPage(`${address}#/skills${view}`);
  return {
    machine,
    page,
    api,
    at,
    write,
    read: (path: string) => readFileSync(at(path), 'utf8'),
    press: (name: string) => page.getByRole('button', { name, exact: true }).click(),
    editor: page.locator('textarea').first(),
    onDisk: page.getByLabel('On disk now'),
    status: page.locator('.heading').getByRole('status'),
    alert: page.getByRole('alert'),
  };
}

const [first, mine, theirs, third] = ['First.', 'Mine.', 'Theirs.', 'Third.'].map((body) => skillMd('a', body)) as [
  string,
  string,
  string,
  string,
];

describe.skipIf(!executablePath)('in Chromium, the skills page', { timeout: 180_000 }, () => {
  it('shows a draft beside the text that changed on disk, loses neither, and replaces only the version shown', async () => {
    const { page, write, read, press, editor, onDisk, status } = await openSkillsPage({ 'a/SKILL.md': first }, '/a');
    await page.setViewportSize({ width: 960, height: 800 });
    await editor.fill(mine);
    write('a/SKILL.md', theirs);
    await press('Save');
    await expectValue(onDisk, theirs);
    expect(await editor.inputValue()).toBe(mine);
    expect((await onDisk.boundingBox())?.y).toBe((await editor.boundingBox())?.y);

    await expectText(page.getByRole('region', { name: 'Lines that differ' }), /Mine\.[^]*Theirs\./);

    await press('Load the newer text');
    await expectValue(editor, theirs);
    expect(await status.innerText()).not.toMatch(/saved/i);
    await expectText(page.getByRole('region', { name: 'Your unsaved text' }), 'Mine.');
    await press('Put it in the editor');
    await expectValue(editor, mine);

    write('a/SKILL.md', first);
    await press('Save');
    await expectValue(onDisk, first);
    write('a/SKILL.md', third);
    await press('Replace it with mine');
    await expectValue(onDisk, third);
    expect(read('a/SKILL.md')).toBe(third);
    await press('Replace it with mine');
    await expectText(status, /^Saved/);
    expect(read('a/SKILL.md')).toBe(mine);
    await expectText(page.getByRole('region', { name: 'The text that you replaced' }), 'Third.');
  });

  it('saves a draft whose file was deleted, broken, renamed or moved meanwhile', async () => {
    const { at, write, read, press, editor, onDisk, status, alert } = await openSkillsPage(
      { 'a/SKILL.md': first },
      '/a',
    );
    const saveAfter = async (
      body: string,
      change: () => unknown,
      says: string,
      button: string,
      path = 'a/SKILL.md',
    ) => {
      await editor.fill(skillMd('a', body));
      change();
      await press('Save');
      await expectText(alert, says);
      await press(button);
      await expectText(status, 'Saved. The next run uses it.');
      expect(read(path)).toBe(skillMd('a', body));
      expect(await onDisk.count()).toBe(0);
    };
    await saveAfter('Deleted.', () => rmSync(at('a'), { recursive: true }), 'deleted', 'Save it at its old path');
    await saveAfter('Broken.', () => write('a/SKILL.md', '---\nname: a'), 'has changed', 'Replace it with mine');
    await saveAfter('Renamed.', () => write('a/SKILL.md', skillMd('b')), 'has changed', 'Replace it with mine');
    await saveAfter(
      'Moved.',
      () => renameSync(at('a'), at('z')),
      'moved to z/SKILL.md',
      'Replace it with mine',
      'z/SKILL.md',
    );
    expect(existsSync(at('a'))).toBe(false);
  });

  it("saves an entry's text while its YAML is broken, and a deleted override without touching the shipped skill", async () => {
    const files = {
      'a.yaml': skillEntry('a', 'content: {file: a.md}'),
      'a.md': 'First.',
      'pr_review/SKILL.md': skillMd('pr_review'),
    };
    const { page, at, write, read, press, editor, status } = await openSkillsPage(files, '/a');
    await editor.fill('Mine.');
    write('a.yaml', 'id: a\ncontent: [');
    await press('Save');
    await expectText(status, 'Saved, but the skill does not load.');
    expect(read('a.md')).toBe('Mine.');

    await page.getByRole('link', { name: 'Skills', exact: true }).click();
    await page.getByRole('link', { name: 'pr_review' }).click();
    await editor.fill(skillMd('pr_review', 'Mine.'));
    rmSync(at('pr_review'), { recursive: true });
    await press('Save');
    await press('Save it at its old path');
    await expectText(status, 'Saved. The next run');
    expect(read('pr_review/SKILL.md')).toContain('Mine.');
  });

  it('opens a skill that does not load, says why, and lets it be fixed', async () => {
    const { page, at, read, press, editor, status } = await openSkillsPage({
      'dir/SKILL.md': '---\ndescription: A.\n',
      'wide/SKILL.md': '',
    });
    writeFileSync(at('wide/SKILL.md'), Buffer.from(`\uFEFF${skillMd('wide', 'Größe.')}`, 'utf16le'));
    await page.getByRole('link', { name: 'dir', exact: true }).click();
    await expectText(page.getByRole('region', { name: 'Preview' }), 'frontmatter never ends');
    await editor.fill(mine);
    await press('Save');
    await expectText(status, 'Saved. The next run');
    expect(read('dir/SKILL.md')).toBe(mine);
    await expect.poll(() => page.url(), longPoll).toMatch(/#\/skills\/a$/);

    await page.getByRole('link', { name: 'Skills', exact: true }).click();
    await page.getByRole('link', { name: 'wide', exact: true }).click();
    await press('Save');
    await expectText(status, 'Saved. The next run');
    expect(read('wide/SKILL.md')).toBe(skillMd('wide', 'Größe.'));
  });

  it('deletes only the files that the dialog listed, and none that is in use', async () => {
    const own = ['linked.md', 'required.txt', 'target.md', 'later.md', 'own.md'].map((name) => `a/${name}`);
    const { page, at, write, press } = await openSkillsPage(
      {
        ...Object.fromEntries(own.map((path) => [path, path])),
        'a/SKILL.md': first,
        'b/SKILL.md': skillMd('b', 'See [it](../a/linked.md).'),
        'c.yaml': skillEntry('c', 'content: {body: C.}\nrequired_files: [a/required.txt]'),
      },
      '/a',
    );
    symlinkSync('../a/target.md', at('b/link.md'));
    await press('Delete');
    const dialog = page.getByRole('dialog');
    expect(await dialog.locator('pre').first().innerText()).toBe('a/SKILL.md\na/later.md\na/own.md');
    await expectText(dialog, /in use[^]*a\/linked.md \(b\)/);
    write('a/added.md', 'Just added.');
    write('d/SKILL.md', skillMd('d', 'See ../a/later.md'));
    await dialog.getByRole('button', { name: 'Delete' }).click();
    await page.getByRole('list', { name: 'Skills' }).waitFor();
    expect([...own, 'a/SKILL.md', 'a/added.md'].filter((path) => !existsSync(at(path)))).toEqual([
      'a/own.md',
      'a/SKILL.md',
    ]);
  });

  it('keeps the files that a broken skill, a shadowed duplicate or a symbolic link needs', async () => {
    const own = ['broken.md', 'copy.md', 'entry.md', 'own.md', 'stray.md', 'wide.md', 'y.py'];
    const { page, at, press } = await openSkillsPage(
      {
        ...Object.fromEntries(own.map((name) => [`skills/a/${name}`, name])),
        'skills/a/SKILL.md': first,
        'skills/b/SKILL.md': '---\nname: b\nSee [it](../a/broken.md).',
        'skills/b/more.md': 'Run skills/a/y.py',
        'skills/c/SKILL.md': skillMd('c'),
        'docs/c/SKILL.md': skillMd('c', 'See ../../skills/a/copy.md'),
        'd.yaml': 'id: d\ncontent: {file: skills/a/entry.md',
        'skills/e/SKILL.md': '',
      },
      '/a',
    );
    writeFileSync(at('skills/e/SKILL.md'), Buffer.from(`\uFEFF${skillMd('e', 'See ../a/wide.md')}`, 'utf16le'));
    symlinkSync('skills/a/stray.md', at('NOTES.md'));
    await press('Delete');
    const dialog = page.getByRole('dialog');
    await expectText(dialog, /in use[^]*broken.md \(skills\/b\/SKILL.md\)/);
    await dialog.getByRole('button', { name: 'Delete' }).click();
    await page.getByRole('list', { name: 'Skills' }).waitFor();
    const gone = [...own, 'SKILL.md'].filter((name) => !existsSync(at(`skills/a/${name}`)));
    expect(gone).toEqual(['own.md', 'SKILL.md']);
  });

  it('deletes nothing if a listed file has changed, or another skill links to the SKILL.md', async () => {
    const { page, at, write, press, alert } = await openSkillsPage({ 'a/SKILL.md': first, 'a/notes.md': 'Old.' }, '/a');
    await press('Delete');
    await page.getByRole('dialog').waitFor();
    write('a/notes.md', 'An hour of work.');
    await page.getByRole('dialog').getByRole('button', { name: 'Delete' }).click();
    await expectText(alert, 'a/notes.md has changed');
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    write('b/SKILL.md', skillMd('b', 'See [a](../a/SKILL.md).'));
    await press('Delete');
    await expectText(alert, 'a/SKILL.md is also needed by b');
    expect(['a/SKILL.md', 'a/notes.md'].map((path) => existsSync(at(path)))).toEqual([true, true]);
  });

  it('says that a run leaves out a skill whose requirements are unmet', async () => {
    const gated = skillEntry(
      'tides',
      'content: {body: Mind the tide.}\nrequired_env: [TIDE_URL]\nmatch_keywords: [tide]',
    );
    const { page, machine, press } = await openSkillsPage({ 'tides.yaml': gated });
    await page.getByLabel('Task').fill('the tide');
    await press('Route');
    const router = page.getByRole('region', { name: 'Router' });
    await expectText(router, /with no skill[^]*tides\s+Left out[^]*lacks the variable TIDE_URL/);
    expect(await router.innerText()).not.toContain('Chosen');
    const steps = [{ id: 's', skills: 'auto', description: 'the tide' }];
    const { stderr } = await machine.run('run', machine.workflow({ ...modelSpec, steps }), '--catalog', 'lib');
    expect(stderr).toContain('skill "tides" is left out');
  });

  it('overrides a shipped skill without diagnostics, and routes to it as before', async () => {
    const { page, api, press } = await openSkillsPage({}, '/pr_review');
    const route = () => api('POST', '/route', { task: 'look at this merge request' });
    const before = await route();
    await page.getByRole('link', { name: /^Override/ }).click();
    await press('Create');
    await page.getByText('Overrides shipped').waitFor();
    expect(await api('GET', '/skills/pr_review')).toMatchObject({
      problems: [],
      keywords: expect.arrayContaining(['merge request']),
    });
    expect(await route()).toEqual(before);
  });

  it('starts a new search or task at page 1, keeps both through Back, and shows the router at 960 px', async () => {
    const many = Array.from({ length: 120 }, (_, n) => [
      `s${n}/SKILL.md`,
      skillMd(`s${n}`, 'Text.', `Reads tide tables of port${n}.`),
    ]);
    const keyed = Array.from({ length: 20 }, (_, n) => [
      `k${n}.yaml`,
      skillEntry(`k${n}`, 'content: {body: B.}\nmatch_keywords: [anchor, buoy]'),
    ]);
    const { page, press } = await openSkillsPage(Object.fromEntries([...many, ...keyed]));
    await page.setViewportSize({ width: 960, height: 800 });
    const [router, listing] = [page.getByRole('region', { name: 'Router' }), page.locator('.listing')];
    const [task, search] = [page.getByLabel('Task'), page.getByLabel('Search skills')];
    expect((await task.boundingBox())?.y).toBeLessThan(400);

    await listing.getByRole('button', { name: 'Next' }).click();
    await search.fill('tide');
    await expectText(listing, '1–50 of 120');
    await listing.getByRole('button', { name: 'Next' }).click();
    await task.fill('anchor');
    await press('Route');
    await router.getByRole('button', { name: 'Next' }).click();
    await expectText(router, '9–16 of 20');
    await task.fill('buoy');
    await press('Route');
    await expectText(router, /buoy[^]*1–8 of 20/);
    await router.getByRole('button', { name: 'Next' }).click();
    await task.fill('');
    await task.pressSequentially('buoy');
    await press('Route');
    await router.getByRole('button', { name: 'Next' }).click();
    await task.pressSequentially(' half typed');
    const typed = await task.inputValue();
    expect(typed).toContain('half typed');

    await listing.getByRole('link').first().click();
    await page.getByRole('button', { name: 'Save' }).waitFor();
    await page.goBack();
    await expectText(listing, '51–100 of 120');
    await expectText(router, /buoy[^]*9–16 of 20/);
    expect([await search.inputValue(), await task.inputValue()]).toEqual(['tide', typed]);
  });

  it.each([1360, 960])('lists 34 files and the shared ones at %i px, and edits a shared one', async (width) => {
    const names = Array.from({ length: 33 }, (_, n) => `a/resources/${n < 20 ? '' : 'variants/'}reference-${n}.md`);
    const files = {
      'a/SKILL.md': first,
      '_shared/core/rules.md': 'Old.\r\nRules.\r\n',
      ...Object.fromEntries(names.map((path) => [path, path])),
    };
    const { page, read, press, editor, status } = await openSkillsPage(files, '/a');
    await page.setViewportSize({ width, height: 1200 });
    const list = page.getByRole('navigation', { name: 'Files' });
    await list.waitFor();
    const frame = (await list.boundingBox())!;
    const boxes = await Promise.all((await list.getByRole('link').all()).map((link) => link.boundingBox()));
    const inView = boxes.filter(
      (box) => box && box.x + box.width <= frame.x + frame.width && box.y + box.height <= frame.y + frame.height,
    );
    expect(inView).toHaveLength(35);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(width);

    await list.getByRole('link', { name: '_shared/core/rules.md' }).click();
    await expectValue(editor, 'Old.\nRules.\n');
    await editor.fill('New.\nRules.\n');
    await press('Save');
    await expectText(status, /^Saved/);
    expect(read('_shared/core/rules.md')).toBe('New.\r\nRules.\r\n');
  });
});
