import { InputError } from '../input/problem.ts';
import { formatBytes, limits } from '../limits.ts';

/** Unlike a fault in one file, this ends the loading of its whole root. */
export class CatalogTooLarge extends InputError {
  constructor(label: string, bytes: number, mend: string) {
    const limit = formatBytes(limits.catalogBytes);
    const message = `holds ${formatBytes(bytes)} or more, and the limit for a catalog is ${limit}. ${mend}`;
    super([{ path: label, severity: 'error', message }]);
  }
}
