import type { Environment } from '../core/environment.ts';

/** Each message is one line, without a newline or a level prefix. */
export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}

/** What client code needs from its host, the CLI or the server. Client code never writes to a terminal itself. */
export interface Io {
  env: Environment;
  signal: AbortSignal;
  logger: Logger;
  /** The root of the installed package, which contains `config/` and `dist/`. */
  packageRoot: string;
  /** The streams for a kubeconfig's credential plugin. Without them, a plugin can neither prompt nor print. */
  pluginStdio?: { stdin: 'inherit' | 'ignore'; stderr: 'inherit' | ((bytes: Buffer) => void) };
}
