import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createWhole, unlessAbsent } from '../../controller/store/folder.ts';
import type { Command } from '../../core/run/entry.ts';

/**
 * Commands on their way to the process that carries a local run. Writing to its log would fence that process off,
 * and cost the calls in flight. A command takes effect once by its id, so it may be read any number of times.
 */
export class Mailbox {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async post(command: Command): Promise<void> {
    await createWhole(this.#pathOf(command), JSON.stringify(command));
  }

  async read(): Promise<Command[]> {
    const names = (await unlessAbsent(readdir(this.#folder))) ?? [];
    const texts = await Promise.all(
      names
        .filter((name) => name.endsWith('.json'))
        .map((name) => unlessAbsent(readFile(join(this.#folder, name), 'utf8'))),
    );
    return texts.flatMap((text) => (text === undefined ? [] : [JSON.parse(text) as Command]));
  }

  remove(command: Command): Promise<void> {
    return rm(this.#pathOf(command), { force: true });
  }

  #pathOf({ id }: Command): string {
    return join(this.#folder, `${id}.json`);
  }
}
