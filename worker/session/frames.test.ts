import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { framed, unframed } from './connection.ts';

it('gives back every whole message, however the bytes are split, and never a cut one', () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.uint8Array()), fc.integer({ min: 1, max: 40 }), async (messages, size) => {
      const bytes = Buffer.concat([...messages.map(framed), framed(Buffer.from('cut')).subarray(0, -1)]);
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      const read: Uint8Array[] = [];
      for await (const message of unframed(Readable.from(chunks))) read.push(new Uint8Array(message));
      expect(read).toEqual(messages);
    }),
  ));
