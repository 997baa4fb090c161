import type { IncomingMessage } from 'node:http';
import { PassThrough } from 'node:stream';
import { expect, it } from 'vitest';
import { chatChunk } from '../../tests/support/model-events.ts';
import { readChatChunks } from './chat.ts';

const text = `data: ${JSON.stringify(chatChunk({ content: 'ok' }))}`;
const stop = `data: ${JSON.stringify(chatChunk({}, 'stop'))}`;

/** Returns the finish reasons in this stream, and whether it was marked as done. */
async function read(body: string, ends = true) {
  const response = Object.assign(new PassThrough(), { headers: { 'content-type': 'text/event-stream' } });
  response[ends ? 'end' : 'write'](body);
  const finishes: unknown[] = [];
  const isDone = await readChatChunks(response as unknown as IncomingMessage, ({ choices }) =>
    finishes.push(...(choices ?? []).map((choice) => choice.finish_reason)),
  );
  return { finishes, isDone };
}

it.each(['', '\n', '\r\n'])('reads a last event that ends in %j and no blank line', async (ending) => {
  expect(await read(`${text}\n\n${stop}${ending}`)).toEqual({ finishes: [null, 'stop'], isDone: false });
  expect(await read(`${text}\n\ndata: [DONE]${ending}`)).toEqual({ finishes: [null], isDone: true });
});

it('treats a partial last event as a truncated stream', async () => {
  expect(await read(`${text}\n\n${stop.slice(0, -5)}`)).toEqual({ finishes: [null], isDone: false });
});

it("ignores a gateway's pings", async () => {
  expect(await read(`data: {"type":"ping"}\n\n${stop}\n\n`)).toEqual({ finishes: ['stop'], isDone: false });
});

it('closes a stream that is held open after [DONE]', async () => {
  expect(await read(`${stop}\n\ndata: [DONE]\n\n`, false)).toEqual({ finishes: ['stop'], isDone: true });
});
