import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import { WEBHOOK_MAX_QUEUED, WEBHOOK_MAX_TRIES, WebhookSender } from './webhook.ts';

/** The server answers with these statuses, where 0 drops the connection, and then with 200. Backoff takes no time. */
async function hook(...statuses: number[]) {
  const [bodies, pauses, dropped]: [string[], number[], string[]] = [[], [], []];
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
  const webhook = new WebhookSender({
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/SECRET`,
    clock: { ...systemClock, after: (ms, action) => systemClock.after(pauses.push(ms), action) },
    onDropped: (why) => dropped.push(why),
  });
  const stopping = new AbortController();
  const settled: object[] = [];
  const post = (message: object) => webhook.post([message], stopping.signal, async () => void settled.push(message));
  return { webhook, post, stopping, settled, bodies, pauses, dropped };
}

it('retries a transient error, honours Retry-After, and keeps the order', async () => {
  const { webhook, post, bodies, pauses, dropped } = await hook(503, 429, 0);
  post([1]);
  post([2]);
  await webhook.idle();
  expect({ bodies, pauses, dropped }).toEqual({
    bodies: ['[1]', '[1]', '[1]', '[1]', '[2]'],
    pauses: [1000, 30_000, 4000],
    dropped: [],
  });
});

it('gives up after its retries, without naming the URL', async () => {
  const { webhook, post, bodies, dropped } = await hook(...Array<number>(2 * WEBHOOK_MAX_TRIES).fill(0));
  post({});
  await webhook.idle();
  expect(bodies).toHaveLength(WEBHOOK_MAX_TRIES);
  expect(dropped).toEqual([expect.stringMatching(/^it can't be reached \(\w+\)$/)]);
});

it.for([404, 302])('gives up at once on %i', async (status) => {
  const { webhook, post, bodies, dropped } = await hook(status);
  post({});
  await webhook.idle();
  expect([bodies.length, dropped]).toEqual([1, [`it answered ${status}`]]);
});

it('queues a bounded number of messages, and reports when it drops one', async () => {
  const { webhook, post, stopping, dropped } = await hook();
  for (let sent = 0; sent <= WEBHOOK_MAX_QUEUED; sent++) post({});
  stopping.abort();
  await webhook.idle();
  expect(dropped).toEqual([`${WEBHOOK_MAX_QUEUED} messages wait already`]);
});

it('leaves queued messages to the next leader, unsettled', async () => {
  const { webhook, post, stopping, bodies, settled } = await hook(200, ...Array<number>(WEBHOOK_MAX_TRIES).fill(503));
  for (const message of [[1], [2], [3]]) post(message);
  await expect.poll(() => bodies).toContain('[2]');
  stopping.abort();
  await webhook.idle();
  expect([settled, bodies.includes('[3]')]).toEqual([[[1]], false]);
});
