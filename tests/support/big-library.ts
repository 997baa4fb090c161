import { createCipheriv, createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const MiB = 1024 * 1024;

/** Bytes that don't compress, and are the same for the same seed. */
export function noise(seed: string, length: number): Buffer {
  const key = createHash('sha256').update(seed).digest();
  return createCipheriv('aes-256-ctr', key, Buffer.alloc(16)).update(Buffer.alloc(length));
}

/**
 * Writes a library of just over 30 MiB that hardly compresses. The skill `big-00` has a binary file of 3 MiB, and
 * `big-01` to `big-54` have one of 512 KiB each. Every skill has `resources/notes.md`, whose text names a marker.
 */
export function writeBigLibrary(folder: string) {
  const write = (path: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  };
  const skills = Array.from({ length: 55 }, (_, index) => {
    const id = `big-${String(index).padStart(2, '0')}`;
    const resource = { path: 'resources/notes.md', text: `The marker of ${id} is BIG_MARKER_${index}_OK.\n` };
    const binary = { path: 'assets/data.bin', bytes: index === 0 ? 3 * MiB : MiB / 2 };
    const body = `Read ${resource.path} for the marker of ${id}.`;
    write(`${id}/SKILL.md`, `---\nname: ${id}\ndescription: Keeps the archive ${id}.\n---\n\n${body}\n`);
    write(`${id}/${resource.path}`, resource.text);
    write(`${id}/${binary.path}`, noise(id, binary.bytes));
    return { id, body, resource, binary };
  });
  return { folder, skills };
}
