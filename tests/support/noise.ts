import { createCipheriv, createHash } from 'node:crypto';

/** Deterministic printable ASCII that gzip shrinks by less than a fifth. It has no whitespace that could be trimmed. */
export function noise(seed: string, bytes: number) {
  const key = createHash('sha256').update(seed).digest();
  const random = createCipheriv('aes-256-ctr', key, Buffer.alloc(16)).update(Buffer.alloc(bytes));
  for (let index = 0; index < bytes; index++) random[index] = 33 + (random[index]! % 94);
  return random.toString('latin1');
}
