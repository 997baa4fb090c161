import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';

/** A protobuf message's values by field number. The numbers below are those of OTLP's trace.proto and common.proto. */
function fields(bytes: Uint8Array = new Uint8Array()) {
  const found: Buffer[][] = [];
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len;) {
    const [number, type] = reader.tag();
    (found[number] ??= []).push(Buffer.from(type === WireType.LengthDelimited ? reader.bytes() : reader.skip(type)));
  }
  return { all: (number: number) => found[number] ?? [], one: (number: number) => found[number]?.[0] };
}

const integer = (varint?: Buffer) => varint && Number(new BinaryReader(varint).int64());

function anyValue(bytes?: Uint8Array): unknown {
  const { one } = fields(bytes);
  return one(1)?.toString() ?? integer(one(3)) ?? one(4)?.readDoubleLE() ?? fields(one(5)).all(1).map(anyValue);
}

const parseAttributes = (pairs: Uint8Array[]): Record<string, unknown> =>
  Object.fromEntries(pairs.map((pair) => fields(pair)).map(({ one }) => [one(1)!.toString(), anyValue(one(2))]));

function parseSpan(bytes: Uint8Array, resource?: Uint8Array) {
  const { one, all } = fields(bytes);
  const ms = (number: number) => Number(one(number)!.readBigUInt64LE() / 1000n) / 1000;
  return {
    trace: one(1)!.toString('hex'),
    id: one(2)!.toString('hex'),
    parent: one(4)?.toString('hex') || undefined,
    name: one(5)!.toString(),
    kind: ['', 'internal', 'server', 'client'][integer(one(6))!],
    start: ms(7),
    end: ms(8),
    attributes: parseAttributes(all(9)),
    events: all(11).map((event) => fields(event).one(2)!.toString()),
    failed: integer(fields(one(15)).one(3)) === 2,
    resource: parseAttributes(fields(resource).all(1)),
  };
}

function parseSpans(request: Uint8Array) {
  const resources = fields(request).all(1);
  return resources
    .map((each) => fields(each))
    .flatMap(({ one, all }) =>
      all(2)
        .flatMap((scope) => fields(scope).all(2))
        .map((span) => parseSpan(span, one(1))),
    );
}

/** An OTLP/HTTP receiver. While `status` is not 200, it responds with that status and discards the spans. */
export async function startReceiver(host = '127.0.0.1') {
  const state = {
    status: 200,
    refused: 0,
    spans: [] as ReturnType<typeof parseSpan>[],
    headers: {} as IncomingHttpHeaders,
  };
  const server = createServer((request, response) => {
    const answer = (body: Buffer) => {
      const status = request.url === '/v1/traces' ? state.status : 404;
      if (status === 200) state.spans.push(...parseSpans(body));
      else state.refused++;
      state.headers = request.headers;
      response.writeHead(status, { 'content-type': 'application/x-protobuf' }).end();
    };
    buffer(request).then(answer, () => response.destroy());
  });
  await once(server.listen(0, host), 'listening');
  const url = `http://${host}:${(server.address() as AddressInfo).port}`;
  return Object.assign(state, { url, close: () => server.close().closeAllConnections() });
}

/** A trace as indented names, in order of start. A span whose parent is missing is left out. */
export function outline(
  spans: { id: string; parent?: string; name: string; start: number }[],
  parent?: string,
): string[] {
  return spans
    .filter((span) => span.parent === parent)
    .sort((a, b) => a.start - b.start)
    .flatMap(({ id, name }) => [name, ...outline(spans, id).map((line) => `  ${line}`)]);
}
