import { join } from 'node:path';

export const repository = join(import.meta.dirname, '../..');

/** Other projects' real files. Tests that read them use `it.skipIf(!samples)`. */
export const samples = process.env.SKILLWAVE_SAMPLES;

export const sample = (...path: string[]) => join(samples ?? '', ...path);
