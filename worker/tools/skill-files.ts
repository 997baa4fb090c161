import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { readCatalogText, type Catalog, type FileRef, type Skill } from '../../core/catalog/catalog.ts';
import { PLUGIN_ROOT_VARIABLE, SKILL_DIR_VARIABLE } from '../../core/catalog/path-references.ts';
import { libraryDirName, skillDirName, withPathsOnDisk } from '../../core/catalog/skill-files.ts';

type Layout = Map<string, FileRef>;

/**
 * Writes each skill to `root/<id>`, so that relative paths such as `../_shared/lib.sh` resolve as they did in its
 * library. A skill that refers to files further up, or whose shared files clash with another skill's, becomes a symlink
 * into a separate tree.
 *
 * Call this before any command runs, because it would follow a symlink that a command had left.
 */
export function writeSkills(root: string, catalog: Catalog, skills: readonly Skill[]): void {
  const files: Layout = new Map();
  const bodies = new Map<string, Skill>();
  const links = new Map<string, string>();
  const folders = new Set(skills.map(skillDirName));
  for (const skill of skills) {
    const name = skillDirName(skill);
    const flat = buildLayout(name, catalog, skill);
    const fits =
      skill.pluginRoot === undefined &&
      [...flat].every(([path, { digest }]) => {
        const [top = ''] = path.split('/');
        return top === name || (top !== '..' && !folders.has(top) && (files.get(path)?.digest ?? digest) === digest);
      });
    const home = fits ? name : posix.join(libraryDirName(skill), skill.folder ?? '');
    if (!fits) links.set(name, home);
    for (const [path, file] of fits ? flat : buildLayout(home, catalog, skill)) files.set(path, file);
    bodies.set(posix.join(home, 'SKILL.md'), skill);
    // `$CLAUDE_PLUGIN_ROOT` points to one skill's tree, which must therefore hold the plugin's other skills too.
    const first =
      skill.pluginRoot === undefined ? skill : (skills.find((other) => inSamePlugin(skill, other)) ?? skill);
    if (first !== skill) {
      const there = buildLayout(posix.join(libraryDirName(first), skill.folder ?? ''), catalog, skill);
      for (const [path, file] of there) if (!files.has(path)) files.set(path, file);
    }
    if (!fits && skill.sharedFolder !== undefined && !links.has('_shared')) {
      links.set('_shared', posix.join(libraryDirName(skill), skill.sharedFolder));
    }
  }
  if ([...files.keys()].some((path) => path.startsWith('_shared/'))) links.delete('_shared');

  mkdirSync(root, { recursive: true });
  for (const [path, file] of files) {
    if (posix.normalize(path).startsWith('../'))
      throw new Error(`a skill's file would be outside its library: ${path}`);
    mkdirSync(dirname(join(root, path)), { recursive: true });
    const skill = bodies.get(path);
    const content =
      skill?.body.digest === file.digest ? withPathsOnDisk(readCatalogText(catalog, file), skill) : catalog.read(file);
    writeFileSync(join(root, path), content, { mode: file.executable ? 0o755 : 0o644 });
  }
  for (const [name, target] of links) symlinkSync(target, join(root, name));
}

function inSamePlugin(a: Skill, b: Skill): boolean {
  return a.library === b.library && a.pluginRoot === b.pluginRoot;
}

/**
 * Returns the variables that Claude Code skills expect, for the skills that `writeSkills` wrote to `root`. A variable
 * that would need two values is left unset, so that no script runs another skill's file.
 */
export function buildSkillVariables(
  root: string,
  catalog: Catalog,
  skills: readonly Skill[],
  warn: (message: string) => void,
): Record<string, string> {
  const mentions = (skill: Skill, name: string, isWanted: (path: string) => boolean = () => true): boolean =>
    [...buildLayout('.', catalog, skill)].some(
      ([path, file]) => isWanted(path) && readCatalogText(catalog, file).includes(name),
    );
  const variable = (name: string, among: readonly Skill[], getFolder: (skill: Skill) => string): [string, string][] => {
    const users = among.filter((skill) => mentions(skill, name));
    const [folder, other] = new Set(users.map(getFolder));
    if (folder !== undefined && other === undefined) return [[name, join(root, folder)]];
    for (const { id } of users.filter((skill) => mentions(skill, name, (path) => !/\.md$/i.test(path)))) {
      warn(
        `a script of the skill "${id}" reads $${name}, which is not set, as the step's skills need different values. Give the skill a step of its own.`,
      );
    }
    return [];
  };
  const inPlugins = skills.filter((skill) => skill.pluginRoot !== undefined);
  const pluginFolder = (skill: Skill): string =>
    posix.join(libraryDirName(inPlugins.find((other) => inSamePlugin(skill, other)) ?? skill), skill.pluginRoot ?? '');
  for (const { id, body } of skills.filter((skill) => !inPlugins.includes(skill))) {
    const warning = `the skill "${id}" uses $${PLUGIN_ROOT_VARIABLE}, and was packed without its plugin's files. Push the catalog again.`;
    if (readCatalogText(catalog, body).includes(PLUGIN_ROOT_VARIABLE)) warn(warning);
  }
  const pluginRoot = variable(PLUGIN_ROOT_VARIABLE, inPlugins, pluginFolder);
  return Object.fromEntries([...pluginRoot, ...variable(SKILL_DIR_VARIABLE, skills, skillDirName)]);
}

function buildLayout(home: string, catalog: Catalog, skill: Skill): Layout {
  const library = catalog.libraries.get(skill.library);
  const layout: Layout = new Map([[posix.join(home, 'SKILL.md'), skill.body]]);
  for (const path of [...skill.files, ...skill.sharedFiles]) {
    const file = library?.get(path);
    if (file) layout.set(posix.join(home, posix.relative(`/${skill.folder ?? ''}`, `/${path}`)), file);
  }
  return layout;
}
