/** A gRPC message comes after a byte that says whether it is compressed, and its length. */
const HEADER_BYTES = 5;

export function framed(message: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(HEADER_BYTES + message.length);
  frame.writeUInt8(0);
  frame.writeUInt32BE(message.length, 1);
  frame.set(message, HEADER_BYTES);
  return frame;
}

/** The whole messages in a stream's bytes. None is compressed, since the worker offers no encoding. */
export async function* unframed(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  // Joined only once a header or a message is complete, so that a large one is copied once.
  let held: Buffer[] = [];
  let bytes = 0;
  let needed = HEADER_BYTES;
  for await (const chunk of chunks) {
    held.push(chunk);
    bytes += chunk.length;
    if (bytes < needed) continue;
    let rest = Buffer.concat(held);
    while (rest.length >= (needed = HEADER_BYTES + (rest.length < HEADER_BYTES ? 0 : rest.readUInt32BE(1)))) {
      yield rest.subarray(HEADER_BYTES, needed);
      rest = rest.subarray(needed);
    }
    [held, bytes] = [[rest], rest.length];
  }
}
