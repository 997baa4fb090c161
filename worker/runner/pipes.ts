import { spawnSync } from 'node:child_process';
import { constants, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import type { Readable } from 'node:stream';

export interface Pipe {
  reader: Readable;
  /** For the child. Close it once the child has it. */
  writer: number;
}

/**
 * Real pipes, made in `folder`. Node gives a child sockets, with which Linux refuses `echo x > /dev/stderr`.
 * There are none in an image without `mkfifo`, where the sockets have to do.
 */
export function openPipes(folder: string, names: readonly string[]): Pipe[] {
  const paths = names.map((name) => join(folder, name));
  if (spawnSync('mkfifo', paths, { stdio: 'ignore' }).status !== 0) return [];
  return paths.map((path) => {
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const writer = openSync(path, 'w');
    return { reader: new Socket({ fd, readable: true, writable: false }), writer };
  });
}
