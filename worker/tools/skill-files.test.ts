import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, it } from 'vitest';
import { readCatalogText } from '../../core/catalog/catalog.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { skillDirName, withPathsOnDisk } from '../../core/catalog/skill-files.ts';
import { sha256Hex } from '../../core/digest.ts';
import { sample, samples } from '../../tests/support/paths.ts';
import { skillMd } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { writeSkills } from './skill-files.ts';

it('gives skills from two libraries each its own _shared', () => {
  const library = (id: string) => loadCatalogFolder(scratch({ [`${id}/SKILL.md`]: skillMd(id), '_shared/lib.sh': id }));
  const catalog = mergeCatalogs([library('one'), library('two')]);
  const root = scratch();
  writeSkills(root, catalog, [...catalog.skills.values()]);
  expect(['one', 'two'].map((id) => readFileSync(`${root}/${id}/../_shared/lib.sh`, 'utf8'))).toEqual(['one', 'two']);
});

it.skipIf(!samples)('puts every file of real libraries where its skill looks for it', { tags: ['optional'] }, () => {
  const folders = readdirSync(sample(), { withFileTypes: true }).filter((entry) => entry.isDirectory());
  let checked = 0;
  for (const { name } of folders) {
    const catalog = loadCatalogFolder(sample(name));
    const root = scratch();
    writeSkills(root, catalog, [...catalog.skills.values()]);
    for (const skill of catalog.skills.values()) {
      for (const path of [...skill.files, ...skill.sharedFiles]) {
        const onDisk = `${root}/${skillDirName(skill)}/${posix.relative(`/${skill.folder ?? ''}`, `/${path}`)}`;
        const file = catalog.libraries.get(skill.library)!.get(path)!;
        const expected =
          path === skill.source ? sha256Hex(withPathsOnDisk(readCatalogText(catalog, file), skill)) : file.digest;
        expect(sha256Hex(readFileSync(onDisk)), onDisk).toBe(expected);
        checked++;
      }
    }
  }
  expect(checked).toBeGreaterThan(100);
});
