import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import { DRAIN_MS, TRIES, WAITING, Webhook } from './webhook.ts';

/** The server answers with these statuses, where 0 drops the connection, and then with 200. Pauses take no time. */
async function hook(...statuses: number[]) {
  const [bodies, pauses, faults]: [string[], number[], string[]] = [[], [], []];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      bodies.push(body);
      const status = statuses.shift() ?? 200;
      if (status === 0) response.destroy();
      else response.writeHead(status, status === 429 ? { 'retry-after': '30' } : { location: '/other' }).end();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const webhook = new Webhook({
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/SECRET`,
    clock: { ...systemClock, after: (ms, action) => systemClock.after(pauses.push(ms), action) },
    signal: new AbortController().signal,
    onFault: (why) => faults.push(why),
  });
  return { webhook, bodies, pauses, faults };
}

it('tries again after a passing fault, honours Retry-After, and keeps the order', async () => {
  const { webhook, bodies, pauses, faults } = await hook(503, 429, 0);
  webhook.post([1]);
  webhook.post([2]);
  await webhook.idle();
  expect({ bodies, pauses, faults }).toEqual({
    bodies: ['[1]', '[1]', '[1]', '[1]', '[2]'],
    pauses: [1000, 30_000, 4000],
    faults: [],
  });
});

it('gives up after its tries, without naming the URL', async () => {
  const { webhook, bodies, faults } = await hook(...Array<number>(20).fill(0));
  webhook.post({});
  await webhook.idle();
  expect(bodies).toHaveLength(TRIES);
  expect(faults).toEqual([expect.stringMatching(/^it can't be reached \(\w+\)$/)]);
});

it.for([404, 302])('gives up at once on %i', async (status) => {
  const { webhook, bodies, faults } = await hook(status);
  webhook.post({});
  await webhook.idle();
  expect([bodies.length, faults]).toEqual([1, [`it answered ${status}`]]);
});

it('holds a bounded number of messages, and says when it drops one', async () => {
  const { webhook, bodies, faults } = await hook();
  for (let sent = 0; sent <= WAITING; sent++) webhook.post({});
  await webhook.idle();
  expect([bodies.length, faults.length]).toEqual([WAITING, 1]);
});

it('waits a bounded time for its messages at the end, and says how many it leaves', async () => {
  const { webhook, pauses, faults } = await hook(503, 503, 503, 503, 503);
  webhook.post([1]);
  webhook.post([2]);
  await webhook.drain();
  expect([pauses[0], faults]).toEqual([DRAIN_MS, ['the controller stops with 2 unsent']]);
  await webhook.idle();
});
