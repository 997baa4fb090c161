import type { TestNamespace } from './namespace.ts';

/** The image of `tools.Dockerfile`. Tests that need it use `it.skipIf(!toolsImage)`. */
export const toolsImage = process.env.SKILLWAVE_TEST_TOOLS_IMAGE;

/** An image with a shell, but without Node or a libc. */
export const busybox = 'busybox';

export const secret = (name: string, stringData: Record<string, string>) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData,
});

export const getEventsJson = (space: TestNamespace, name: string) =>
  space.kubectl(['get', 'events', `--field-selector=involvedObject.name=${name}`, '-o', 'json']);
