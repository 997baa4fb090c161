import { randomBytes } from 'node:crypto';
import { mkdir, readdir, readFile, rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';
import { openPinned } from '../../controller/driver/open.ts';
import type { PinnedCatalogs } from '../../controller/driver/open.ts';
import { createWhole, folderStore, unlessAbsent } from '../../controller/store/folder.ts';
import { firstSet } from '../../core/environment.ts';
import { codeOf, didYouMean, InputError, messageOf } from '../../core/input/problem.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { Mailbox } from './mailbox.ts';
import { hint } from './next.ts';
import type { Delivery, ListedRun, Order, Runs, StoredRun, Surroundings } from './runs.ts';
import { RunView } from './view.ts';

const PLAN_ONLY = 'plan-only.json';
const CATALOG_FOLDERS = 'catalog-folders.json';
const WORKSPACE = 'workspace.git';

type Planned = Pick<Definition, 'name' | 'spec'>;

/** The name of the workflow that a local run is named for. */
export const workflowOf = (run: string): string => run.replace(/-[0-9a-f]{6}$/, '');

/** Whether this is the address of that run's copy of a folder, wherever the runs were kept then. */
export const isCopyOf = (run: string, url = ''): boolean => url.endsWith(join(sep, run, WORKSPACE));

/** A run's folder: its log, its pinned catalog, and the id of the process that carries it. */
export class LocalRun implements StoredRun {
  readonly name: string;
  readonly folder: string;
  readonly store;
  readonly mailbox: Mailbox;
  readonly flags = ['--local'];

  constructor(home: string, name: string) {
    this.name = name;
    this.folder = join(home, name);
    this.store = folderStore(this.folder);
    this.mailbox = new Mailbox(join(this.folder, 'commands'));
  }

  get catalogDir(): string {
    return join(this.folder, 'catalog');
  }

  get catalogs(): PinnedCatalogs {
    const pathOf = (part: string): string => join(this.catalogDir, part);
    return {
      async open(pin, parts) {
        const found = parts.map(async (part) => [part, await unlessAbsent(readFile(pathOf(part)))] as const);
        return openPinned(pin, new Map(await Promise.all(found)));
      },
      async write({ parts }) {
        for (const [part, bytes] of parts) await createWhole(pathOf(part), bytes);
      },
    };
  }

  get workspaceDir(): string {
    return join(this.folder, WORKSPACE);
  }

  /** Another run of the same home. */
  sibling(name: string): LocalRun {
    return new LocalRun(dirname(this.folder), name);
  }

  /** Notes where the catalog was read, so that a rerun can read it there again from any folder. */
  async keepCatalogFolders(options: CatalogOptions): Promise<void> {
    const absolute = (path: string | undefined): string | undefined => path && resolve(path);
    const folders = {
      catalog: options.catalog?.map(absolute),
      agentSkillsCatalog: absolute(options.agentSkillsCatalog),
      agentProvidersCatalog: absolute(options.agentProvidersCatalog),
      mcpProvidersCatalog: absolute(options.mcpProvidersCatalog),
    } satisfies Record<keyof CatalogOptions, unknown>;
    await createWhole(join(this.folder, CATALOG_FOLDERS), JSON.stringify(folders));
  }

  async catalogFolders(): Promise<CatalogOptions> {
    return JSON.parse(
      (await unlessAbsent(readFile(join(this.folder, CATALOG_FOLDERS), 'utf8'))) ?? '{}',
    ) as CatalogOptions;
  }

  /** Has the run end with its plan, whichever command carries it. The plan is printed as this workflow's. */
  async planOnly({ name, spec }: Planned): Promise<void> {
    await createWhole(join(this.folder, PLAN_ONLY), JSON.stringify({ name, spec }));
  }

  /** The workflow whose plan is all that the run is for, if it is such a run. */
  async onlyPlanned(): Promise<Planned | undefined> {
    const text = await unlessAbsent(readFile(join(this.folder, PLAN_ONLY), 'utf8'));
    return text === undefined ? undefined : (JSON.parse(text) as Planned);
  }

  get ownerFile(): string {
    return join(this.folder, 'owner.pid');
  }

  /** The process that carries the run, if it is alive. This only informs: the log's fence keeps two apart. */
  async owner(): Promise<number | undefined> {
    const pid = Number(await unlessAbsent(readFile(this.ownerFile, 'utf8')));
    try {
      return pid > 0 && process.kill(pid, 0) ? pid : undefined;
    } catch {
      return undefined;
    }
  }

  async own(): Promise<() => Promise<void>> {
    do await this.disown();
    while ((await createWhole(this.ownerFile, String(process.pid))) === 'exists');
    return async () => {
      if (await this.isOwnedHere()) await this.disown();
    };
  }

  async isOwnedHere(): Promise<boolean> {
    return (await this.owner()) === process.pid;
  }

  /** The process that carries the run notices, and stops its workers. */
  disown(): Promise<void> {
    return rm(this.ownerFile, { force: true });
  }

  /** For a run that never started. */
  remove(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }

  async send(order: Order, signal: AbortSignal): Promise<Delivery> {
    return (await import('./local-send.ts')).sendHere(this, order, signal);
  }

  async standstill(): ReturnType<StoredRun['standstill']> {
    if ((await this.owner()) !== undefined) return undefined;
    if (!(await unlessAbsent(stat(this.folder))))
      return { reason: 'Deleted', message: 'the run was deleted', final: true };
    const message = `the command that ran it has stopped. Go on with: ${hint(this, 'retry')}`;
    return { reason: 'Interrupted', message, final: true };
  }
}

/** The runs under `SKILLWAVE_HOME`. Each is named for its workflow, with a random ending. */
export class LocalRuns implements Runs {
  readonly #home: string;
  readonly #terminal: Surroundings;

  constructor(terminal: Surroundings) {
    this.#home = resolve(firstSet(terminal.env, 'SKILLWAVE_HOME') ?? join(homedir(), '.skillwave'), 'runs');
    this.#terminal = terminal;
  }

  async create(workflow: string): Promise<LocalRun> {
    const run = new LocalRun(this.#home, `${workflow.slice(0, 200)}-${randomBytes(3).toString('hex')}`);
    try {
      await mkdir(this.#home, { recursive: true, mode: 0o700 });
      await mkdir(run.folder);
      return run;
    } catch (error) {
      if (codeOf(error) === 'EEXIST' && (await this.#names()).includes(run.name)) return this.create(workflow);
      throw InputError.at(
        this.#home,
        `can't hold runs (${messageOf(error)}). Set SKILLWAVE_HOME to a folder that you can write.`,
      );
    }
  }

  /** Reads no log. */
  async all(): Promise<LocalRun[]> {
    return (await this.#names()).map((name) => new LocalRun(this.#home, name));
  }

  async list(names?: string[]): Promise<ListedRun[]> {
    const listed: ListedRun[] = [];
    for (const name of names ?? (await this.#names())) {
      try {
        const run = new LocalRun(this.#home, name);
        const view = await RunView.of(run, this.#terminal.signal);
        const { phase, reason, message, waits, done, total, startedAt, finishedAt } = view.summary();
        const createdAt = startedAt ?? finishedAt;
        if (createdAt !== undefined)
          listed.push({ name, phase, reason, message, waits, progress: `${done}/${total}`, createdAt });
      } catch (error) {
        this.#terminal.stderr.write(`warning: run ${name} is left out: ${messageOf(error)}\n`);
      }
    }
    return listed.sort((a, b) => b.createdAt - a.createdAt);
  }

  /** A workflow's name finds its newest run. */
  async find(name: string): Promise<LocalRun> {
    const names = await this.#names();
    const ofWorkflow = names.filter((each) => workflowOf(each) === name);
    const found = names.includes(name) ? name : (await this.list(ofWorkflow))[0]?.name;
    if (found !== undefined) return new LocalRun(this.#home, found);
    const mend = didYouMean(name, [...names, ...names.map(workflowOf)]) || ' "skillwave list --local" shows the runs.';
    throw InputError.at(this.#home, `has no run "${name}".${mend}`);
  }

  async #names(): Promise<string[]> {
    const entries = (await unlessAbsent(readdir(this.#home, { withFileTypes: true }))) ?? [];
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  }
}
