import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';

const agent = new Agent({ keepAlive: true });

/** Sends the request that Skillwave sent, on a kept connection, and reads the whole reply. */
export async function callModel({ url, body }) {
  const options = { method: 'POST', agent, headers: { 'content-type': 'application/json' } };
  const reply = await new Promise((resolve, reject) => request(url, options, resolve).on('error', reject).end(body));
  return (await text(reply)).length;
}

/** Does each piece of work that the benchmark sends, and answers with the time of its last commit. */
export function serve(shapes) {
  process.on('disconnect', () => process.exit());
  process.on(
    'message',
    ({ shape, steps, call }) => void shapes[shape](steps, call).then((endedAt) => process.send({ endedAt })),
  );
  process.send({});
}
