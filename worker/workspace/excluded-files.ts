import { readdirSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import {
  formatRawPath,
  isNote,
  isUnderPrefix,
  joinNulFields,
  splitNulFields,
  toDiskPath,
  toRawPath,
  type RawPath,
} from '../../core/git/paths.ts';
import { formatCount } from '../../core/text.ts';
import { readWorkTreeFile, statInWorkTree, type WorkTreeOptions } from './work-tree.ts';

const START_INDEX = 'start-index';
const OWN_INDEX = 'own-index';
const MAX_FILES_REPORTED = 10;
const NOT_KEPT = "reach neither later steps nor the run's patch";

/** Finds deliberate changes that a step's patch can't include, in order to warn its agent and the user. */
export class ExcludedFiles {
  readonly #options: WorkTreeOptions;
  /** Files that `edit` wrote and that are not yet known to be excluded. */
  readonly #written = new Set<RawPath>();
  readonly #reported = new Set<RawPath>();
  readonly #warnedRules = new Set<string>();
  #submodules?: Promise<Map<RawPath, string>>;

  constructor(options: WorkTreeOptions) {
    this.#options = options;
  }

  /** Returns notices about a file that `edit` has just written. If the file will be lost, it warns the run too. */
  async afterWrite(file: string): Promise<string[]> {
    const { warn, project } = this.#options;
    const path = toRawPath(file);
    if (isNote(path, project)) return ["It is a note: later steps get it, and the run's patch does not."];
    const submodule = [...(await this.#submodulesAtStart()).keys()].find((folder) => isUnderPrefix(path, folder));
    const isInGit = /(^|\/)\.git(\/|$)/i.test(path);
    if (submodule !== undefined || isInGit) {
      const where = submodule === undefined ? "git's own folder" : `the submodule ${formatRawPath(submodule)}`;
      const message = `edit wrote ${formatRawPath(path)}, which is in ${where}. Files there ${NOT_KEPT}.`;
      warn(message);
      return [message];
    }
    this.#written.add(path);
    return this.#reportIgnored(posix.basename(path) === '.gitignore' ? this.#written : [path]);
  }

  /**
   * Returns notices for the agent after its commands, about ignored files that `edit` wrote before the rule existed,
   * that look like source files, or that were staged with `git add --force`. The index must be up to date.
   */
  async afterCommands(): Promise<string[]> {
    const { project } = this.#options;
    const [sources, staged] = await Promise.all([
      findIgnoredSources(this.#options),
      this.#stagedIgnored(),
      this.#submodulesAtStart(),
    ]);
    const found = [...sources, ...staged].filter((path) => !this.#reported.has(path) && !isNote(path, project));
    return this.#reportIgnored([...this.#written, ...found]);
  }

  /** Reports the paths that an ignore rule matches. */
  async #reportIgnored(paths: Iterable<RawPath>): Promise<string[]> {
    const { repository, root, warn } = this.#options;
    const present = [...new Set(paths)].filter((path) => statInWorkTree(root, path)?.isFile());
    if (present.length === 0) return [];
    // With this index, git skips the files that the step started with, which are kept whatever the rules say.
    const { stdout } = await repository.run(['check-ignore', '--verbose', '-z', '--stdin'], {
      workTree: root,
      index: START_INDEX,
      input: joinNulFields(present.map((path) => `./${path}`)),
      accept: [1, 128],
    });
    const fields = splitNulFields(stdout);
    const messages: string[] = [];
    for (let at = 0; at < fields.length; at += 4) {
      const [source = '', line = '', pattern = '', listed = ''] = fields.slice(at, at + 4);
      if (pattern.startsWith('!')) continue;
      const path = listed.slice('./'.length);
      this.#written.delete(path);
      this.#reported.add(path);
      const inFile = `in line ${line} of ${formatRawPath(source)}`;
      const rule = `the rule ${formatRawPath(pattern)} ${posix.isAbsolute(source) ? 'from outside the workspace' : inFile}`;
      const message = `The step wrote ${formatRawPath(path)}, which is ignored by ${rule}. Ignored files ${NOT_KEPT}. To keep it, put it elsewhere or make an exception in .gitignore.`;
      if (!this.#warnedRules.has(rule)) warn(message);
      this.#warnedRules.add(rule);
      messages.push(message);
    }
    const more = messages.length - MAX_FILES_REPORTED;
    if (more <= 0) return messages;
    return [...messages.slice(0, MAX_FILES_REPORTED), `So it is with ${formatCount(more, 'more file')}.`];
  }

  /** Returns a warning for each changed submodule. A patch includes neither a submodule's files nor its commit. */
  async submodules(): Promise<string[]> {
    const { root } = this.#options;
    const pinned = await this.#submodulesAtStart();
    if (pinned.size === 0) return [];
    const staged = await this.#stagedSubmodules();
    return [...pinned].flatMap(([path, commit]) => {
      if (!statInWorkTree(root, path)?.isDirectory()) return [];
      const isMoved = (staged.get(path) ?? commit) !== commit;
      if (!isMoved && readdirSync(toDiskPath(root, path)).length === 0) return [];
      return `${formatRawPath(path)} is a submodule, so neither its files nor a new commit for it are part of the step's changes. It stays at ${commit.slice(0, 12)}.`;
    });
  }

  #submodulesAtStart(): Promise<Map<RawPath, string>> {
    const { repository, start } = this.#options;
    const index = START_INDEX;
    return (this.#submodules ??= repository.run(['read-tree', start], { index }).then(() => this.#submodulesIn(index)));
  }

  /** The index in the step's own `.git` is untrusted. Its copy is used only for warnings. */
  async #copyOwnIndex(): Promise<boolean> {
    const { repository, root } = this.#options;
    const index = await readWorkTreeFile(root, '.git/index').catch(() => undefined);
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
    const links = entries.filter((one) => one.startsWith('160000 ')).map((one) => / (\w+) \d\t(.*)/s.exec(one) ?? []);
    return new Map(links.map(([, commit = '', path = '']) => [path, commit]));
  }
}

/** Folders that tools build, download or cache. This includes hidden folders, except `.agents`. */
const GENERATED =
  /(^|\/)(\.(?!agents\/)[^/]+|node_modules|vendor|v?env|site-packages|dist|build|out|target|bin|obj|(html)?cov(erage)?|te?mp|logs?|gen(erated)?|__\w+__|[^/]+\.egg-info)\//i;

/** The extensions of common programming languages. */
const SOURCE = /\.([cm]?[jt]sx?|vue|svelte|py|rb|php|go|rs|java|kt|scala|swift|cs|[ch](pp)?|cc|dart|exs?|lua|sh|sql)$/;

const MAX_FOLDERS = 100;

/** Finds ignored files that look like source or tracked files, outside generated folders. The index must be current. */
async function findIgnoredSources({ repository, root }: WorkTreeOptions): Promise<RawPath[]> {
  const list = (...options: string[]): Promise<RawPath[]> =>
    repository.fields(['ls-files', '-z', ...options], { workTree: root });
  const ignored = ['--others', '--ignored', '--exclude-standard'];
  // A wholly ignored folder is listed as one entry, so node_modules is never walked.
  const tops = (await list(...ignored, '--directory')).filter((path) => !GENERATED.test(path));
  if (tops.length === 0) return [];
  const kinds = new Set((await list()).map((path) => posix.extname(path)).filter(Boolean));
  const folders = tops.filter((path) => path.endsWith('/')).slice(0, MAX_FOLDERS);
  const pathspecs = folders.map((path) => `:(literal)${Buffer.from(path, 'latin1').toString()}`);
  const inside = folders.length > 0 ? await list(...ignored, '--', ...pathspecs) : [];
  const isSource = (path: RawPath): boolean => SOURCE.test(path) || kinds.has(posix.extname(path));
  return [...new Set([...tops, ...inside])].filter((path) => isSource(path) && !GENERATED.test(path));
}
