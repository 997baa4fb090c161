import { randomBytes } from 'node:crypto';
import { mkdir, readdir, readFile, rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';
import { getFirstEnv } from '../../core/environment.ts';
import { getErrorCode, getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { Command } from '../../core/run/events.ts';
import { didYouMean } from '../../core/text.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { decodeRecord } from '../../engine/log/record.ts';
import { openPinnedCatalog, type PinnedCatalogs } from '../../engine/store.ts';
import type { Io } from '../io.ts';
import { formatRunCommand } from '../runs/next-command.ts';
import { RunReader } from '../runs/reader.ts';
import type {
  CommandRequest,
  CommandResult,
  ListedRun,
  RunOrigin,
  RunRepository,
  StoredRun,
} from '../runs/stored-run.ts';
import type { CatalogOptions } from './catalog.ts';
import { createFileAtomically, createFolderStore, ignoreMissingFile } from './folder-store.ts';

const PLAN_ONLY_FILE = 'plan-only.json';
const CATALOG_PATHS_FILE = 'catalog-folders.json';
const WORKSPACE_DIR = 'workspace.git';

type PlanOnlyWorkflow = Pick<WorkflowDefinition, 'name' | 'spec'>;

/** Returns the workflow name in a local run's name. */
export const getWorkflowName = (run: string): string => run.replace(/-[0-9a-f]{6}$/, '');

/** Whether `url` is that run's copy of a workspace folder, even if SKILLWAVE_HOME has moved since. */
export const isWorkspaceCopy = (run: string, url = ''): boolean => url.endsWith(join(sep, run, WORKSPACE_DIR));

/** A local run's folder: its log, its pinned catalog, and the pid of its owner, the process that executes it. */
export class LocalRun implements StoredRun {
  readonly name: string;
  readonly folder: string;
  readonly store;
  readonly spool: CommandSpool;
  readonly flags = ['--local'];

  constructor(home: string, name: string) {
    this.name = name;
    this.folder = join(home, name);
    this.store = createFolderStore(this.folder);
    this.spool = new CommandSpool(join(this.folder, 'commands'));
  }

  get catalogDir(): string {
    return join(this.folder, 'catalog');
  }

  get catalogs(): PinnedCatalogs {
    const partPath = (part: string): string => join(this.catalogDir, part);
    return {
      async open(pin, parts) {
        const found = parts.map(async (part) => [part, await ignoreMissingFile(readFile(partPath(part)))] as const);
        return openPinnedCatalog(pin, new Map(await Promise.all(found)));
      },
      async write({ parts }) {
        for (const [part, bytes] of parts) await createFileAtomically(partPath(part), bytes);
      },
    };
  }

  get workspaceDir(): string {
    return join(this.folder, WORKSPACE_DIR);
  }

  /** Returns another run in the same SKILLWAVE_HOME. */
  sibling(name: string): LocalRun {
    return new LocalRun(dirname(this.folder), name);
  }

  /** Saves the catalog's absolute paths, so that a rerun finds them from any working directory. */
  async saveCatalogPaths(options: CatalogOptions): Promise<void> {
    const absolute = (path: string | undefined): string | undefined => path && resolve(path);
    const folders = {
      catalog: options.catalog?.map(absolute),
      agentSkillsCatalog: absolute(options.agentSkillsCatalog),
      agentProvidersCatalog: absolute(options.agentProvidersCatalog),
      mcpProvidersCatalog: absolute(options.mcpProvidersCatalog),
    } satisfies Record<keyof CatalogOptions, unknown>;
    await createFileAtomically(join(this.folder, CATALOG_PATHS_FILE), JSON.stringify(folders));
  }

  async readCatalogPaths(): Promise<CatalogOptions> {
    return (await readJsonFile<CatalogOptions>(join(this.folder, CATALOG_PATHS_FILE))) ?? {};
  }

  /** Makes the run end after planning, whichever process executes it. The plan is printed as this workflow's steps. */
  async markPlanOnly({ name, spec }: PlanOnlyWorkflow): Promise<void> {
    await createFileAtomically(join(this.folder, PLAN_ONLY_FILE), JSON.stringify({ name, spec }));
  }

  /** Returns the workflow saved by `markPlanOnly`, if any. */
  readPlanOnly(): Promise<PlanOnlyWorkflow | undefined> {
    return readJsonFile(join(this.folder, PLAN_ONLY_FILE));
  }

  get ownerFile(): string {
    return join(this.folder, 'owner.pid');
  }

  /** Returns the owner's pid if it is alive. This is advisory: the log's fencing is what prevents two writers. */
  async findOwner(): Promise<number | undefined> {
    const pid = Number(await ignoreMissingFile(readFile(this.ownerFile, 'utf8')));
    try {
      return pid > 0 && process.kill(pid, 0) ? pid : undefined;
    } catch {
      return undefined;
    }
  }

  /** Makes this process the owner, replacing any other. Returns a function that releases the run. */
  async acquire(): Promise<() => Promise<void>> {
    do await this.evictOwner();
    while ((await createFileAtomically(this.ownerFile, String(process.pid))) === 'exists');
    return async () => {
      if (await this.isOwnedByThisProcess()) await this.evictOwner();
    };
  }

  async isOwnedByThisProcess(): Promise<boolean> {
    return (await this.findOwner()) === process.pid;
  }

  /** The owner notices this, and stops its workers. */
  evictOwner(): Promise<void> {
    return rm(this.ownerFile, { force: true });
  }

  /** Deletes the folder of a run that never started. */
  remove(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }

  /** Runs `prepare`, and deletes the folder if it throws. */
  async removeOnError<T>(prepare: () => Promise<T>): Promise<T> {
    try {
      return await prepare();
    } catch (error) {
      await this.remove();
      throw error;
    }
  }

  async send(request: CommandRequest, signal: AbortSignal): Promise<CommandResult> {
    return (await import('./commands.ts')).sendLocalCommand(this, request, signal);
  }

  async findStopCause(): ReturnType<StoredRun['findStopCause']> {
    if ((await this.findOwner()) !== undefined) return undefined;
    if (!(await ignoreMissingFile(stat(this.folder))))
      return { reason: 'Deleted', message: 'the run was deleted', final: true };
    const message = `the command that ran it has stopped. Go on with: ${formatRunCommand(this, 'retry')}`;
    return { reason: 'Interrupted', message, final: true };
  }
}

/** The runs under `SKILLWAVE_HOME`. Each is named after its workflow, with a random suffix. */
export class LocalRuns implements RunRepository {
  readonly #home: string;
  readonly #io: Io;

  constructor(io: Io) {
    this.#home = resolve(getFirstEnv(io.env, 'SKILLWAVE_HOME') ?? join(homedir(), '.skillwave'), 'runs');
    this.#io = io;
  }

  /** Creates an empty run folder. Throws an `InputError` if SKILLWAVE_HOME is not writable. */
  async create(workflow: string): Promise<LocalRun> {
    const run = new LocalRun(this.#home, `${workflow.slice(0, 200)}-${randomBytes(3).toString('hex')}`);
    try {
      await mkdir(this.#home, { recursive: true, mode: 0o700 });
      await mkdir(run.folder);
      return run;
    } catch (error) {
      if (getErrorCode(error) === 'EEXIST' && (await this.#listNames()).includes(run.name))
        return this.create(workflow);
      const fix = 'Set SKILLWAVE_HOME to a folder that you can write.';
      throw InputError.at(this.#home, `can't hold runs (${getErrorMessage(error)}). ${fix}`);
    }
  }

  /** Lists the runs without reading their logs. */
  async all(): Promise<LocalRun[]> {
    return (await this.#listNames()).map((name) => new LocalRun(this.#home, name));
  }

  async list(names?: string[]): Promise<ListedRun[]> {
    const listed: ListedRun[] = [];
    for (const name of names ?? (await this.#listNames())) {
      try {
        const run = new LocalRun(this.#home, name);
        const reader = await RunReader.open(run, this.#io.signal);
        const { phase, reason, message, waits, done, total, startedAt, finishedAt } = reader.view();
        const createdAt = startedAt ?? finishedAt;
        if (createdAt !== undefined)
          listed.push({ name, phase, reason, message, waits, progress: `${done}/${total}`, createdAt });
      } catch (error) {
        this.#io.logger.warn(`run ${name} is left out: ${getErrorMessage(error)}`);
      }
    }
    return listed.sort((a, b) => b.createdAt - a.createdAt);
  }

  /** Reads only the first record of each run. */
  async listOrigins(onUnreadable: (run: string, why: string) => void): Promise<RunOrigin[]> {
    const { signal } = this.#io;
    const origins: RunOrigin[] = [];
    for (const stored of await this.all()) {
      signal.throwIfAborted();
      try {
        const record = await stored.store.read(1, signal);
        if (record === undefined) throw new Error('its log has no first record');
        const { at, events } = await decodeRecord(record, 1, stored.store.blobs, signal);
        const template = events.find((event) => event.kind === 'Started')?.policy?.template;
        origins.push({ stored, createdAt: at, madeFrom: [template ?? [], getWorkflowName(stored.name)].flat() });
      } catch (error) {
        onUnreadable(stored.name, getErrorMessage(error));
      }
    }
    return origins;
  }

  /** A workflow's name selects its newest run. */
  async find(name: string): Promise<LocalRun> {
    const names = await this.#listNames();
    const ofWorkflow = names.filter((each) => getWorkflowName(each) === name);
    const found = names.includes(name) ? name : (await this.list(ofWorkflow))[0]?.name;
    if (found !== undefined) return new LocalRun(this.#home, found);
    const fix =
      didYouMean(name, [...names, ...names.map(getWorkflowName)]) || ' "skillwave list --local" shows the runs.';
    throw InputError.at(this.#home, `has no run "${name}".${fix}`);
  }

  async #listNames(): Promise<string[]> {
    const entries = (await ignoreMissingFile(readdir(this.#home, { withFileTypes: true }))) ?? [];
    return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  }
}

/**
 * A folder of commands for the process that executes a local run. Writing to its log directly would fence that process
 * off and lose the model calls in flight. Commands are idempotent by id, so reading one twice is harmless.
 */
class CommandSpool {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async add(command: Command): Promise<void> {
    await createFileAtomically(this.#commandPath(command), JSON.stringify(command));
  }

  async read(): Promise<Command[]> {
    const names = (await ignoreMissingFile(readdir(this.#folder))) ?? [];
    const files = names.filter((name) => name.endsWith('.json'));
    const commands = await Promise.all(files.map((name) => readJsonFile<Command>(join(this.#folder, name))));
    return commands.filter((command) => command !== undefined);
  }

  remove(command: Command): Promise<void> {
    return rm(this.#commandPath(command), { force: true });
  }

  #commandPath({ id }: Command): string {
    return join(this.#folder, `${id}.json`);
  }
}

async function readJsonFile<T>(path: string): Promise<T | undefined> {
  const text = await ignoreMissingFile(readFile(path, 'utf8'));
  return text === undefined ? undefined : (JSON.parse(text) as T);
}
