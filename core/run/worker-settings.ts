import { z } from 'zod';

/** The variable in which a launcher gives a worker its settings, as JSON. They hold no text of the user's. */
export const WORKER_SETTINGS = 'SKILLWAVE_WORKER';

export const runRefSchema = z.object({ namespace: z.string(), name: z.string(), uid: z.string() });

export const workerSettingsSchema = z.object({
  run: runRefSchema,
  worker: z.int(),
  /** Whether its step has an agent, so that a model's client is worth loading early. */
  hasAgent: z.boolean().optional(),
  controller: z.object({ address: z.string(), serverName: z.string(), ca: z.string() }),
  /** A pod's token is a file that the kubelet renews. A child process is given its own. */
  token: z.union([z.object({ file: z.string() }), z.object({ value: z.string() })]),
  /** The tool container's socket. The worker asks for work only once it is there, so that a slow image costs no working time. */
  awaits: z.string().optional(),
  /** Set for a child process. It ends when its standard input does, as its parent is then gone, and removes its folder. */
  child: z.object({ folder: z.string().optional() }).optional(),
});

export type RunRef = z.infer<typeof runRefSchema>;
export type WorkerSettings = z.infer<typeof workerSettingsSchema>;
