import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createProgram } from '../../cli/program.ts';
import { shellQuote } from '../../client/text.ts';
import { startModelServer, type ModelServerOptions } from './model-server.ts';
import { repository } from './paths.ts';
import { onTerminal } from './pty.ts';
import { scratch, writeFiles } from './scratch.ts';
import { fakeTerminal } from './terminal.ts';
import { manifestText } from './workflow.ts';

/** Options for `expect.poll` that allow for a busy machine. */
export const longPoll = { timeout: 45_000 };

/** The part of a spec that puts every step on the scripted model. */
export const modelSpec = { agents: [{ id: 'm', type: 'openai', model: 'scripted' }], defaults: { agent: 'm' } };

/** A model call that gets no answer. */
export const neverReply = () => new Promise<never>(() => {});

/**
 * Sets up the CLI for local runs: a folder that persists between commands, a clean environment and a scripted model.
 */
export async function setUpLocalCli(reply?: ModelServerOptions['reply']) {
  const folder = scratch();
  const model = await startModelServer({ reply });
  onTestFinished(() => model.close());
  const env = {
    PATH: process.env.PATH!,
    HOME: folder,
    SKILLWAVE_HOME: join(folder, 'kept'),
    OPENAI_BASE_URL: `${model.url}/v1`,
    OPENAI_API_KEY: 'test-key',
    OLLAMA_HOST: model.url,
  };

  const program = join(repository, 'dist/skillwave.js');
  /** Starts the built CLI in its own process group, as a shell does. */
  const start = (...args: string[]) => launch(process.execPath, [program, ...args]);
  /** Types a line into a shell. */
  const shell = (line: string) =>
    launch('sh', ['-c', `skillwave() { ${shellQuote(process.execPath)} ${shellQuote(program)} "$@"; }; ${line}`]).ended;
  const terminal = (...args: string[]) => onTerminal([process.execPath, program, ...args], { cwd: folder, env });

  function launch(command: string, args: string[]) {
    const child = spawn(command, args, { cwd: folder, env, detached: true });
    onTestFinished(() => void child.kill('SIGKILL'));
    const printed = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text: string) => (printed[name] += text));
    }
    const ended = once(child, 'close').then(([status]) => ({ status: status as number | null, ...printed }));
    return { pid: child.pid!, printed, ended };
  }
  const run = (...args: string[]) => start(...args).ended;

  /** `get` and `list` run in this process, because they only read and tests poll them. */
  async function json(...args: string[]) {
    const words = [...args, '-o', 'json'];
    const { status, stdout, stderr } = await (/^(get|list)$/.test(args[0]!) ? inProcess(words, env) : run(...words));
    if (!stdout) throw new Error(`The command printed no JSON, and ended with ${status}:\n${stderr}`);
    return { status, ...JSON.parse(stdout) };
  }

  const file = (name: string, content: string) => (writeFiles(folder, { [name]: content }), name);
  /** Writes the Workflow `test`. */
  const workflow = (spec: string | object) => file('test.yaml', manifestText(spec));
  return { folder, env, requests: model.requests, start, shell, terminal, run, json, file, workflow };
}

async function inProcess(args: string[], env: Record<string, string>) {
  const terminal = fakeTerminal(env);
  let status: number | null = null;
  await createProgram(terminal, (ended) => (status = ended)).parseAsync(args, { from: 'user' });
  return { status, ...terminal.printed };
}

function processes() {
  const { stdout } = spawnSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' });
  const rows = stdout.split('\n').map((line) => line.trim().split(/\s+/));
  return rows.flatMap(([pid, parent, state]) =>
    state && !state.startsWith('Z') ? { pid: +pid!, parent: +parent! } : [],
  );
}

export const listChildPids = (parent: number) =>
  processes().flatMap((each) => (each.parent === parent ? each.pid : []));

export const stillRunning = (pids: number[]) => processes().filter(({ pid }) => pids.includes(pid));
