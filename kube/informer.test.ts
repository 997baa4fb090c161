import type { ServerResponse } from 'node:http';
import { pino } from 'pino';
import { expect, it } from 'vitest';
import { systemClock } from '../core/clock.ts';
import { answer, scriptedApi } from '../tests/support/api-server.ts';
import { Informer } from './informer.ts';
import { builtinKinds } from './objects.ts';

const pod = (name: string, resourceVersion: string, run = 'r') => ({
  metadata: { name, namespace: 'team', resourceVersion, labels: { run } },
});
const event = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;
const list =
  (resourceVersion: string, ...names: string[]) =>
  (response: ServerResponse) =>
    answer(response, 200, { metadata: { resourceVersion }, items: names.map((name) => pod(name, resourceVersion)) });

/** Answers each request with the next scripted response, and resolves when the informer has sent one more request. */
async function follow(script: ((response: ServerResponse) => unknown)[], watchSeconds?: number) {
  const requests: string[] = [];
  const changed: string[] = [];
  const { api, signal } = await scriptedApi(({ url: { searchParams } }, response) => {
    requests.push(searchParams.has('watch') ? `watch from ${searchParams.get('resourceVersion')}` : 'list');
    script[requests.length - 1]?.(response);
  });
  const informer = new Informer({ api, clock: systemClock, logger: pino({ enabled: false }) }, builtinKinds.pods, {
    indexBy: ({ metadata }) => metadata.labels!.run!,
    onChange: ({ metadata }) => changed.push(metadata.name),

    watchSeconds,
  });
  await informer.start(signal);
  await expect.poll(() => requests.length, { timeout: 30_000 }).toBeGreaterThan(script.length);
  const namesIn = (group: string) => informer.byIndex(group).map(({ metadata }) => metadata.name);
  return { requests: requests.slice(0, script.length + 1), changed, namesIn };
}

it('follows changes, and resumes the watch from the last version that it saw', async () => {
  const events = [event('ADDED', pod('c', '2')), event('MODIFIED', pod('a', '3', 'other'))];
  events.push(event('DELETED', pod('b', '4')), event('BOOKMARK', { metadata: { resourceVersion: '9' } }));
  const { requests, changed, namesIn } = await follow([list('1', 'a', 'b'), (watch) => watch.end(events.join(''))]);
  expect(requests).toEqual(['list', 'watch from 1', 'watch from 9']);
  expect([changed, namesIn('r'), namesIn('other')]).toEqual([['a', 'b', 'c', 'a', 'b'], ['c'], ['a']]);
});

it.each<[string, (watch: ServerResponse) => unknown]>([
  ['an event', (watch) => watch.write(event('ERROR', { code: 410 }))],
  ['the status', (watch) => answer(watch, 410)],
])('relists after a 410 as %s, and reports the objects deleted meanwhile', async (_, gone) => {
  const { requests, changed, namesIn } = await follow([list('1', 'a', 'b'), gone, list('7', 'b')]);
  expect(requests).toEqual(['list', 'watch from 1', 'list', 'watch from 7']);
  expect([changed.slice(2), namesIn('r')]).toEqual([['a', 'b'], ['b']]);
});

it('reopens a watch that has gone silent', async () => {
  const { requests } = await follow([list('1'), (watch) => watch.write(event('ADDED', pod('a', '2')))], 1);
  expect(requests).toEqual(['list', 'watch from 1', 'watch from 2']);
});

it('survives a server that is down at first, and restarts in the middle of an event', async () => {
  const added = event('ADDED', pod('b', '2'));
  const { requests, namesIn } = await follow([
    (first) => first.destroy(),
    list('1', 'a'),
    (watch) => watch.write(added.slice(0, 30), () => watch.destroy()),
    (watch) => answer(watch, 503),
    (watch) => watch.end(added),
  ]);
  expect(requests.slice(2)).toEqual(['watch from 1', 'watch from 1', 'watch from 1', 'watch from 2']);
  expect(namesIn('r')).toEqual(['a', 'b']);
});

it('ignores events that a watch replays', async () => {
  const told = [
    event('ADDED', pod('a', '9')),
    event('MODIFIED', pod('a', '10', 'other')),
    event('DELETED', pod('b', '11')),
  ];
  const replayed = [event('ADDED', pod('b', '1')), ...told.slice(0, 1)];
  const { requests, changed, namesIn } = await follow([
    list('1', 'b'),
    (watch) => watch.end(told.join('')),
    (watch) => watch.end(replayed.join('')),
  ]);
  expect(requests.at(-1)).toBe('watch from 11');
  expect([changed, namesIn('r'), namesIn('other')]).toEqual([['b', 'a', 'a', 'b'], [], ['a']]);
});
