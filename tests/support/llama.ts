import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './ports.ts';

/** The path of llama.cpp's server. Tests that need it use `it.skipIf(!llamaServer)`. */
export const llamaServer = process.env.SKILLWAVE_LLAMA_SERVER;

/** Starts a real inference server with an untrained model. A token is one byte. The `url` has no `/v1`. */
export async function startLlama({ host = '127.0.0.1', context = 32_768 } = {}) {
  if (!llamaServer) throw new Error('Set SKILLWAVE_LLAMA_SERVER to the path of llama-server.');
  const folder = mkdtempSync(join(tmpdir(), 'skillwave-llama-'));
  const model = join(folder, 'tiny.gguf');
  execFileSync(process.execPath, [join(import.meta.dirname, 'tiny-model'), model], { env: {} });

  const port = await freePort();
  const flags = `--host ${host} --port ${port} -c ${context} --parallel 1 --threads 1 --offline`.split(' ');
  const child = spawn(llamaServer, ['-m', model, ...flags], {
    env: { HOME: folder },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  let running = true;
  child.stderr.on('data', (chunk) => (log = (log + String(chunk)).slice(-4000)));
  child.on('error', (error) => (log += error.message));
  const ended = new Promise((resolve) => child.on('close', resolve)).then(() => (running = false));
  async function close() {
    child.kill('SIGKILL');
    await ended;
    rmSync(folder, { recursive: true, force: true });
  }

  const url = `http://${host}:${port}`;
  const deadline = Date.now() + 50_000;
  while (running && Date.now() < deadline) {
    const health = await fetch(`${url}/health`).catch(() => undefined);
    if (health?.ok) return { url, close };
    await sleep(50);
  }
  await close();
  throw new Error(`llama-server did not start:\n${log}`);
}
