import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import type { Catalog, FileRef, Skill } from '../../core/catalog/catalog.ts';
import { skillFolder } from '../../core/prompt/disk.ts';

type Layout = Map<string, FileRef>;

/**
 * Writes each skill to `root/<id>`, so that its relative paths, such as `../_shared/lib.sh`, lead where they did in its
 * library. A skill that reaches higher, or whose neighbours clash with another's, is a link into a tree of its own.
 * Call it before any command has run, as it would follow a link that one left.
 */
export function writeSkills(root: string, catalog: Catalog, skills: readonly Skill[]): void {
  const files: Layout = new Map();
  const links = new Map<string, string>();
  const folders = new Set(skills.map(skillFolder));
  for (const skill of skills) {
    const name = skillFolder(skill);
    const flat = layoutAt(name, catalog, skill);
    const fits = [...flat].every(([path, { digest }]) => {
      const [top = ''] = path.split('/');
      return top === name || (top !== '..' && !folders.has(top) && (files.get(path)?.digest ?? digest) === digest);
    });
    const home = fits ? name : posix.join('.libraries', name, skill.folder ?? '');
    if (!fits) links.set(name, home);
    for (const [path, file] of fits ? flat : layoutAt(home, catalog, skill)) files.set(path, file);
    if (!fits && skill.sharedFolder !== undefined && !links.has('_shared')) {
      links.set('_shared', posix.join('.libraries', name, skill.sharedFolder));
    }
  }
  if ([...files.keys()].some((path) => path.startsWith('_shared/'))) links.delete('_shared');

  mkdirSync(root, { recursive: true });
  for (const [path, file] of files) {
    if (posix.normalize(path).startsWith('../'))
      throw new Error(`a skill's file would be outside its library: ${path}`);
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), catalog.read(file), { mode: file.executable ? 0o755 : 0o644 });
  }
  for (const [name, target] of links) symlinkSync(target, join(root, name));
}

function layoutAt(home: string, catalog: Catalog, skill: Skill): Layout {
  const library = catalog.libraries.get(skill.library);
  const layout: Layout = new Map([[posix.join(home, 'SKILL.md'), skill.body]]);
  for (const path of [...skill.files, ...skill.sharedFiles]) {
    const file = library?.get(path);
    if (file) layout.set(posix.join(home, posix.relative(`/${skill.folder ?? ''}`, `/${path}`)), file);
  }
  return layout;
}
