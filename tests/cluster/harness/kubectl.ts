import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

function setting(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Start this through tests/cluster/run.`);
  return value;
}

/** The cluster named for the tests, the image to install, and the address at which pods reach this machine. */
export const cluster = {
  kubeconfig: setting('SKILLWAVE_TEST_KUBECONFIG'),
  image: setting('SKILLWAVE_TEST_IMAGE'),
  host: setting('SKILLWAVE_TEST_HOST'),
};

/** Returns stdout. If the program fails, rejects with stderr in the message. */
async function tool(program: string, args: string[], input?: string) {
  const running = promisify(execFile)(program, ['--kubeconfig', cluster.kubeconfig, ...args], { maxBuffer: Infinity });
  running.child.stdin?.end(input);
  return (await running).stdout;
}

export const kubectl = (args: string[], input?: string) => tool('kubectl', args, input);
export const helm = (args: string[]) => tool('helm', args);

export async function getJson<T>(args: string[]) {
  return JSON.parse(await kubectl(['get', ...args, '-o', 'json'])) as T;
}
