import { readdirSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { count } from '../../core/input/text.ts';
import { isNote } from '../../core/workspace/notes.ts';
import { isBelow, joinFields, onDisk, rawPath, showPath, splitFields } from '../../core/workspace/paths.ts';
import type { RawPath } from '../../core/workspace/paths.ts';
import { findIgnoredSources } from './ignored-sources.ts';
import { lookAt, readFileIn } from './read-files.ts';
import type { WorkTreeOptions } from './work-tree.ts';

const START_INDEX = 'start-index';
const OWN_INDEX = 'own-index';
const FILES_TOLD = 10;
const NOT_KEPT = "reach neither later steps nor the run's patch";

/** Finds what a step did on purpose that its changes can't hold, so that its agent and the user are told. */
export class LeftOut {
  readonly #options: WorkTreeOptions;
  /** What `edit` wrote and is not known to be left out. */
  readonly #written = new Set<RawPath>();
  readonly #told = new Set<RawPath>();
  readonly #rulesWarnedOf = new Set<string>();
  #submodules?: Promise<Map<RawPath, string>>;

  constructor(options: WorkTreeOptions) {
    this.#options = options;
  }

  /** What to tell the agent of a file that `edit` has just written. The run is warned of whatever is lost. */
  async afterWrite(file: string): Promise<string[]> {
    const { warn, project } = this.#options;
    const path = rawPath(file);
    if (isNote(path, project)) return ["It is a note: later steps get it, and the run's patch does not."];
    const submodule = [...(await this.#submodulesAtStart()).keys()].find((folder) => isBelow(path, folder));
    const isInGit = /(^|\/)\.git(\/|$)/i.test(path);
    if (submodule !== undefined || isInGit) {
      const where = submodule === undefined ? "git's own folder" : `the submodule ${showPath(submodule)}`;
      const message = `edit wrote ${showPath(path)}, which is in ${where}. Files there ${NOT_KEPT}.`;
      warn(message);
      return [message];
    }
    this.#written.add(path);
    return this.#ignored(posix.basename(path) === '.gitignore' ? this.#written : [path]);
  }

  /**
   * What to tell the agent after its commands: of ignored files that `edit` wrote before there was a rule, of those
   * that look like source files, and of those that `git add --force` took. The index must hold the files as they are now.
   */
  async afterCommands(): Promise<string[]> {
    const { project } = this.#options;
    const [sources, staged] = await Promise.all([
      findIgnoredSources(this.#options),
      this.#stagedIgnored(),
      this.#submodulesAtStart(),
    ]);
    return this.#ignored([
      ...this.#written,
      ...[...sources, ...staged].filter((path) => !this.#told.has(path) && !isNote(path, project)),
    ]);
  }

  /** Tells of those that a rule ignores. */
  async #ignored(paths: Iterable<RawPath>): Promise<string[]> {
    const { repository, root, warn } = this.#options;
    const present = [...new Set(paths)].filter((path) => lookAt(root, path)?.isFile());
    if (present.length === 0) return [];
    // With that index, git passes over the files that the step started with: they travel whatever the rules say.
    const { stdout } = await repository.run(['check-ignore', '--verbose', '-z', '--stdin'], {
      workTree: root,
      index: START_INDEX,
      input: joinFields(present.map((path) => `./${path}`)),
      accept: [1, 128],
    });
    const fields = splitFields(stdout);
    const messages: string[] = [];
    for (let at = 0; at < fields.length; at += 4) {
      const [source = '', line = '', pattern = '', listed = ''] = fields.slice(at, at + 4);
      if (pattern.startsWith('!')) continue;
      const path = listed.slice('./'.length);
      this.#written.delete(path);
      this.#told.add(path);
      const where = posix.isAbsolute(source) ? 'from outside the workspace' : `in line ${line} of ${showPath(source)}`;
      const rule = `the rule ${showPath(pattern)} ${where}`;
      const message = `The step wrote ${showPath(path)}, which is ignored by ${rule}. Ignored files ${NOT_KEPT}. To keep it, put it elsewhere or make an exception in .gitignore.`;
      if (!this.#rulesWarnedOf.has(rule)) warn(message);
      this.#rulesWarnedOf.add(rule);
      messages.push(message);
    }
    const more = messages.length - FILES_TOLD;
    return more > 0 ? [...messages.slice(0, FILES_TOLD), `So it is with ${count(more, 'more file')}.`] : messages;
  }

  /** Git looks at nothing inside a submodule, and a submodule's commit is in no file. */
  async submodules(): Promise<string[]> {
    const { root } = this.#options;
    const pinned = await this.#submodulesAtStart();
    if (pinned.size === 0) return [];
    const staged = await this.#stagedSubmodules();
    return [...pinned].flatMap(([path, commit]) => {
      if (!lookAt(root, path)?.isDirectory()) return [];
      const isMoved = (staged.get(path) ?? commit) !== commit;
      if (!isMoved && readdirSync(onDisk(root, path)).length === 0) return [];
      return `${showPath(path)} is a submodule, so neither its files nor a new commit for it are part of the step's changes. It stays at ${commit.slice(0, 12)}.`;
    });
  }

  #submodulesAtStart(): Promise<Map<RawPath, string>> {
    const { repository, start } = this.#options;
    this.#submodules ??= repository
      .run(['read-tree', start], { index: START_INDEX })
      .then(() => this.#submodulesIn(START_INDEX));
    return this.#submodules;
  }

  /** The index in the step's own `.git` may hold anything. Its copy only ever leads to a warning. */
  async #copyOwnIndex(): Promise<boolean> {
    const { repository, root } = this.#options;
    const index = await readFileIn(root, '.git/index').catch(() => undefined);
    if (index) writeFileSync(join(repository.dir, OWN_INDEX), index.content);
    return index !== undefined;
  }

  async #stagedSubmodules(): Promise<Map<RawPath, string>> {
    if (!(await this.#copyOwnIndex())) return new Map();
    return this.#submodulesIn(OWN_INDEX).catch(() => new Map());
  }

  async #stagedIgnored(): Promise<RawPath[]> {
    if (!(await this.#copyOwnIndex())) return [];
    const { repository, root } = this.#options;
    const args = ['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'];
    return repository.fields(args, { workTree: root, index: OWN_INDEX }).catch(() => []);
  }

  async #submodulesIn(index: string): Promise<Map<RawPath, string>> {
    const entries = await this.#options.repository.fields(['ls-files', '-z', '--stage'], { index });
    const links = entries.flatMap((entry) =>
      entry.startsWith('160000 ') ? [/ (\w+) \d\t(.*)/s.exec(entry) ?? []] : [],
    );
    return new Map(links.map(([, commit = '', path = '']) => [path, commit]));
  }
}
