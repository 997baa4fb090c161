import type { Terminal } from '../cli/output/terminal.ts';

/** What client code needs from its host, the CLI or the server. */
export type Io = Pick<Terminal, 'env' | 'signal' | 'stderr' | 'keyboard'>;
