import type { Terminal } from '../cli/output/terminal.ts';

/** All that reading and steering runs needs of the world. A warning goes to `stderr`. A credential plugin may prompt there. */
export type Io = Pick<Terminal, 'env' | 'signal' | 'stderr' | 'keyboard'>;
