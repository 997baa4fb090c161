import { readdirSync, readFileSync } from 'node:fs';

/** Each command gets a unique value of this variable, which its descendants inherit. */
export const TREE_VARIABLE = 'SKILLWAVE_COMMAND_ID';

/**
 * A command that leads its own session, and all its descendants. A daemon leaves its session and its parent, so it is
 * recognised by its environment. Without `/proc`, as on macOS, only the process group is found.
 */
export class ProcessTree {
  readonly #leader: number;
  readonly #mark: string;
  /** Kept between signals, because a child can't be traced after its parent has died. */
  readonly #members = new Set<number>();

  constructor(leader: number, id: string) {
    this.#leader = leader;
    this.#mark = `${TREE_VARIABLE}=${id}`;
  }

  terminate(): void {
    this.#discover();
    for (const pid of this.#members.size > 0 ? this.#members : [-this.#leader]) sendSignal(pid, 'SIGTERM');
  }

  /** Sends SIGSTOP until no new member appears, so that none can fork before the SIGKILL. */
  kill(): void {
    const signalAll = (signal: NodeJS.Signals): void => {
      for (const pid of [-this.#leader, ...this.#members]) sendSignal(pid, signal);
    };
    for (let round = 0; round < 10 && this.#discover(); round++) signalAll('SIGSTOP');
    signalAll('SIGKILL');
  }

  /** Adds new members, and returns whether there were any. */
  #discover(): boolean {
    const before = this.#members.size;
    const others = listProcesses();
    for (const { pid, session } of others) {
      if (session === this.#leader || readProcFile(pid, 'environ').includes(this.#mark)) this.#members.add(pid);
    }
    // A set's iterator also visits members added during the loop.
    for (const member of this.#members) {
      for (const { pid, parent } of others) if (parent === member) this.#members.add(pid);
    }
    return this.#members.size > before;
  }
}

function listProcesses(): { pid: number; parent: number; session: number }[] {
  const names = process.platform === 'linux' ? readdirSync('/proc').filter((name) => /^\d+$/.test(name)) : [];
  return names.map(Number).map((pid) => {
    const stat = readProcFile(pid, 'stat');
    const [, parent, , session] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return { pid, parent: Number(parent), session: Number(session) };
  });
}

/** Returns '' if the process has exited or belongs to another user. */
function readProcFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process has already exited.
  }
}
