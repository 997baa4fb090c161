import { z } from 'zod';

/** The environment variable in which a launcher passes a worker its settings, as JSON. They contain no user text. */
export const WORKER_SETTINGS = 'SKILLWAVE_WORKER';

const runRefSchema = z.object({ namespace: z.string(), name: z.string(), uid: z.string() });

export const workerSettingsSchema = z.object({
  run: runRefSchema,
  worker: z.int(),
  /** Whether the worker's step has an agent, in which case the model client is preloaded. */
  hasAgent: z.boolean().optional(),
  controller: z.object({ address: z.string(), serverName: z.string(), ca: z.string() }),
  /** A pod's token is a file that the kubelet renews. A child process gets the token's value. */
  token: z.union([z.object({ file: z.string() }), z.object({ value: z.string() })]),
  /** The tool container's socket. The worker waits for it, so that an image pull uses none of the step's timeout. */
  awaits: z.string().optional(),
  /** Set for a child process. When its stdin closes, its parent is gone, so it removes its folder and exits. */
  child: z.object({ folder: z.string().optional() }).optional(),
});

export type RunRef = z.infer<typeof runRefSchema>;
export type WorkerSettings = z.infer<typeof workerSettingsSchema>;
