import { createHash } from 'node:crypto';

/** SHA-256 in hex. Whatever is named by its content is named by this, or by its start. */
export function sha256Hex(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}
