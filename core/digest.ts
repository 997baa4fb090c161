import { createHash } from 'node:crypto';

/** SHA-256 in hex. Every content-addressed name is this digest or a prefix of it. */
export function sha256Hex(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}
