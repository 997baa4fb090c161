import { z } from 'zod';

/** The files that a step started from. */
export interface StoredSnapshot {
  /** For each path, the last step that changed it. A conflict names that step. */
  authors: [path: string, step: string][];
  /** To the pinned commit. */
  patch: string;
}

const authorsSchema = z.array(z.tuple([z.string(), z.string()]));

/** One line of JSON, and then the patch. */
export function formatSnapshot({ authors, patch }: StoredSnapshot): string {
  return `${JSON.stringify(authors)}\n${patch}`;
}

export function parseSnapshot(text: string): StoredSnapshot {
  const end = text.indexOf('\n');
  return { authors: authorsSchema.parse(JSON.parse(text.slice(0, end))), patch: text.slice(end + 1) };
}
