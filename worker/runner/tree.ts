import { readdirSync, readFileSync } from 'node:fs';

/** Every command has its own value of this variable, and hands it down. */
export const TREE_VARIABLE = 'SKILLWAVE_COMMAND_ID';

interface Seen {
  pid: number;
  parent: number;
  session: number;
}

/**
 * A command that leads its own session, and all that it started. A daemon leaves the session and its parent, so it is
 * known by its environment. Without `/proc`, as on macOS, only the process group is found.
 */
export class ProcessTree {
  readonly #leader: number;
  readonly #mark: string;
  /** Remembered from one signal to the next, since a child can't be traced once its parent has died. */
  readonly #members = new Set<number>();

  constructor(leader: number, id: string) {
    this.#leader = leader;
    this.#mark = `${TREE_VARIABLE}=${id}`;
  }

  terminate(): void {
    this.#discover();
    for (const pid of this.#members.size > 0 ? this.#members : [-this.#leader]) send(pid, 'SIGTERM');
  }

  /** Stops the members until no new one appears, so that none can fork in between. */
  kill(): void {
    const signalAll = (signal: NodeJS.Signals): void => {
      for (const pid of [-this.#leader, ...this.#members]) send(pid, signal);
    };
    for (let round = 0; round < 10 && this.#discover(); round++) signalAll('SIGSTOP');
    signalAll('SIGKILL');
  }

  /** Whether there are new members. */
  #discover(): boolean {
    const before = this.#members.size;
    const others = processes();
    for (const { pid, session } of others) {
      if (session === this.#leader || procFile(pid, 'environ').includes(this.#mark)) this.#members.add(pid);
    }
    // A set's iterator also visits what is added on the way.
    for (const member of this.#members) {
      for (const { pid, parent } of others) if (parent === member) this.#members.add(pid);
    }
    return this.#members.size > before;
  }
}

function processes(): Seen[] {
  const names = process.platform === 'linux' ? readdirSync('/proc') : [];
  return names
    .filter((name) => /^\d+$/.test(name))
    .map((name) => {
      const stat = procFile(Number(name), 'stat');
      const [, parent, , session] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return { pid: Number(name), parent: Number(parent), session: Number(session) };
    });
}

/** Empty where the process has ended, or is another user's. */
function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended by itself.
  }
}
