import { constants, openSync, writeSync } from 'node:fs';
import { totalmem } from 'node:os';
import type { V1ContainerStateTerminated, V1ContainerStatus } from '@kubernetes/client-node';
import { z } from 'zod';
import { labelKeys } from '../../core/api/labels.ts';
import { sleep, type Clock } from '../../core/clock.ts';
import type { Store } from '../../engine/store.ts';
import type { PodObject } from '../../kube/objects.ts';
import type { ResourceClient } from '../../kube/resource-client.ts';

/** What the controller was working on, as recorded in its container's termination message. */
const activitySchema = z.object({
  at: z.number(),
  /** Run UIDs, the most recently active last. */
  runs: z.array(z.string()),
  /** True if the single listed run is the only likely cause of a crash at this moment. */
  alone: z.boolean(),
});

interface ActivityTrackerOptions {
  clock: Clock;
  /** Replaces the termination message synchronously, so that it survives a crash. */
  write: (message: string) => void;
  /** True if so much memory is free that a run which exhausts it must have used most of it. */
  hasSpareMemory: () => boolean;
}

/** A run stays listed this long after a call returns, because the result is parsed afterwards. */
const LINGER_MS = 1000;
const MAX_LISTED_RUNS = 8;

/** Records the active runs in the controller's termination message, which the kubelet saves after a crash. */
export class ActivityTracker {
  readonly #options: ActivityTrackerOptions;
  readonly #runs = new Map<string, { calls: number; at: number; hadSpareMemory: boolean }>();
  #isolated?: string;
  #written = '';
  #sweeping = false;

  constructor(options: ActivityTrackerOptions) {
    this.#options = options;
  }

  /** Marks the run as active until the matching call to `end`. Calls may overlap. */
  begin(uid: string): void {
    this.#count(uid, 1);
  }

  end(uid: string): void {
    this.#count(uid, -1);
  }

  async track<T>(uid: string, work: () => Promise<T>): Promise<T> {
    this.begin(uid);
    try {
      return await work();
    } finally {
      this.end(uid);
    }
  }

  isActive(uid: string): boolean {
    return this.#runs.has(uid);
  }

  /** Declares that this is the only open run. Pass `undefined` to end the isolation. */
  isolate(uid: string | undefined): void {
    this.#isolated = uid;
    this.#sweep();
  }

  #count(uid: string, calls: number): void {
    const { clock, hasSpareMemory } = this.#options;
    const known = this.#runs.get(uid) ?? { calls: 0, hadSpareMemory: hasSpareMemory() };
    this.#runs.delete(uid);
    this.#runs.set(uid, { ...known, calls: known.calls + calls, at: clock.now() });
    this.#write();
  }

  /** Drops idle runs. It also refreshes the message's timestamp, so an old timestamp indicates a blocked event loop. */
  #sweep(): void {
    const now = this.#options.clock.now();
    for (const [uid, { calls, at }] of this.#runs) if (calls === 0 && now - at >= LINGER_MS) this.#runs.delete(uid);
    this.#written = '';
    this.#write();
  }

  #write(): void {
    const { clock, write } = this.#options;
    const runs = this.#isolated === undefined ? [...this.#runs.keys()].slice(-MAX_LISTED_RUNS) : [this.#isolated];
    const [first] = this.#runs.values();
    const alone = this.#isolated !== undefined || (runs.length === 1 && first?.hadSpareMemory === true);
    const state = `${runs.join()} ${alone}`;
    if (state !== this.#written) write(JSON.stringify({ at: clock.now(), runs, alone }));
    this.#written = state;
    if (this.#sweeping || runs.length === 0) return;
    this.#sweeping = true;
    clock.after(LINGER_MS / 2, () => {
      this.#sweeping = false;
      this.#sweep();
    });
  }
}

/** Wraps a store so that its calls count as work on this run. */
export function withActivityTracking<S extends Store>(activity: ActivityTracker | undefined, uid: string, store: S): S {
  if (!activity) return store;
  const tracked: Store = {
    create: (...request) => activity.track(uid, () => store.create(...request)),
    read: (...request) => activity.track(uid, () => store.read(...request)),
    list: (...request) => activity.track(uid, () => store.list(...request)),
    blobs: {
      put: (...request) => activity.track(uid, () => store.blobs.put(...request)),
      get: (...request) => activity.track(uid, () => store.blobs.get(...request)),
    },
  };
  return { ...store, ...tracked };
}

/** A crash of a controller replica, and the runs that it was working on. */
export interface ControllerCrash {
  at: number;
  description: string;
  runs: string[];
  alone: boolean;
}

/** Every message is padded to this length, so that one write fully overwrites the previous one. */
const MESSAGE_CHARS = 512;
/** A message this old at exit means a hung process. The liveness probe kills one only after a minute. */
const HUNG_MS = 30_000;
/** A clean exit, SIGKILL, SIGTERM, and a node restart. */
const EXTERNAL_EXIT_CODES = new Set([0, 137, 143, 255]);

const getControllerStatus = ({ status }: PodObject): V1ContainerStatus | undefined =>
  status?.containerStatuses?.find(({ name }) => name === 'controller');

/** Throws if the container runtime provides no termination log. */
export function openActivityTracker(clock: Clock): ActivityTracker {
  const file = openSync('/dev/termination-log', constants.O_WRONLY);
  const limit = Math.min(process.constrainedMemory() || Infinity, totalmem());
  return new ActivityTracker({
    clock,
    write(message) {
      try {
        writeSync(file, message.padEnd(MESSAGE_CHARS), 0);
      } catch {
        // A full disk on the node must not stop any run.
      }
    },
    hasSpareMemory: () => process.memoryUsage.rss() < limit / 3,
  });
}

/** Reads the last crash of each replica from its pod's status, oldest first. */
export async function findControllerCrashes(
  pods: ResourceClient<PodObject>,
  ownName: string,
  clock: Clock,
  signal: AbortSignal,
): Promise<ControllerCrash[]> {
  const startedAt = clock.now() - process.uptime() * 1000;
  for (;;) {
    const { items } = await pods.list({ labelSelector: `${labelKeys.component}=controller` }, signal);
    const own = items.find(({ metadata }) => metadata.name === ownName);
    const running = own && getControllerStatus(own)?.state?.running;
    // Right after a restart, the kubelet may not have reported the crash yet.
    const isStale = running !== undefined && Date.parse(String(running.startedAt)) < startedAt - 3000;
    if (!isStale || clock.now() > startedAt + 5000) {
      const statuses = items.map(getControllerStatus);
      const ends = statuses.flatMap((each) => [each?.lastState?.terminated, each?.state?.terminated]);
      return ends.flatMap((end) => (end && parseControllerCrash(end)) ?? []).sort((a, b) => a.at - b.at);
    }
    await sleep(clock, 250, signal);
  }
}

/** Returns `undefined` for a container that was stopped externally, since no run caused that. */
export function parseControllerCrash(state: V1ContainerStateTerminated): ControllerCrash | undefined {
  const { exitCode, reason, message, finishedAt } = state;
  try {
    const { at: writtenAt, runs, alone } = activitySchema.parse(JSON.parse(message ?? ''));
    const at = new Date(finishedAt ?? writtenAt).getTime();
    const crash = (description: string): ControllerCrash => ({ at, description, runs, alone });
    if (reason === 'OOMKilled') return crash('ran out of memory');
    if (!EXTERNAL_EXIT_CODES.has(exitCode)) return crash(`exited with status ${exitCode}`);
    return exitCode === 137 && at - writtenAt > HUNG_MS ? crash('stopped responding') : undefined;
  } catch {
    return undefined;
  }
}
