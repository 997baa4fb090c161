// A crash leaves its evidence in the pod's status: how the container ended, and its termination message.
import { constants, openSync, writeSync } from 'node:fs';
import { totalmem } from 'node:os';
import type { V1ContainerStateTerminated, V1ContainerStatus } from '@kubernetes/client-node';
import { sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import type { Collection } from '../kubernetes/collection.ts';
import { labels } from '../kubernetes/names.ts';
import type { PodObject } from '../kubernetes/objects.ts';
import { Activity, activitySchema } from './activity.ts';

/** A crash of a replica, and the runs that it was working on. */
export interface Crash {
  at: number;
  how: string;
  runs: string[];
  alone: boolean;
}

/** Each message is padded to this, so that one write replaces the last. */
const MESSAGE_CHARS = 512;
/** A liveness probe kills a blocked process only after a minute. */
const HUNG_MS = 30_000;
/** A clean stop, SIGKILL, SIGTERM, and a node's restart. */
const ENDED_FROM_OUTSIDE = new Set([0, 137, 143, 255]);

const statusOf = ({ status }: PodObject): V1ContainerStatus | undefined =>
  status?.containerStatuses?.find(({ name }) => name === 'controller');

/** Throws where the runtime provides no such file. */
export function openActivity(clock: Clock): Activity {
  const file = openSync('/dev/termination-log', constants.O_WRONLY);
  const limit = Math.min(process.constrainedMemory() || Infinity, totalmem());
  return new Activity({
    clock,
    write(message) {
      try {
        writeSync(file, message.padEnd(MESSAGE_CHARS), 0);
      } catch {
        // A full disk on the node must stop no run.
      }
    },
    hasSpareMemory: () => process.memoryUsage.rss() < limit / 3,
  });
}

/** The last crash of each replica, oldest first. */
export async function findCrashes(
  pods: Collection<PodObject>,
  ownName: string,
  clock: Clock,
  signal: AbortSignal,
): Promise<Crash[]> {
  const startedAt = clock.now() - process.uptime() * 1000;
  for (;;) {
    const { items } = await pods.list({ labelSelector: `${labels.component}=controller` }, signal);
    const own = items.find(({ metadata }) => metadata.name === ownName);
    const running = own && statusOf(own)?.state?.running;
    // Just after a restart, the kubelet may not have reported the crash yet.
    const isBehind = running !== undefined && Date.parse(String(running.startedAt)) < startedAt - 3000;
    if (!isBehind || clock.now() > startedAt + 5000) {
      const ends = items.map(statusOf).flatMap((each) => [each?.lastState?.terminated, each?.state?.terminated]);
      return ends.flatMap((end) => (end && parseCrash(end)) ?? []).sort((a, b) => a.at - b.at);
    }
    await sleep(clock, 250, signal);
  }
}

/** Nothing for a container that was stopped from outside, since no run is to blame for that. */
export function parseCrash({ exitCode, reason, message, finishedAt }: V1ContainerStateTerminated): Crash | undefined {
  try {
    const { at: writtenAt, runs, alone } = activitySchema.parse(JSON.parse(message ?? ''));
    const at = new Date(finishedAt ?? writtenAt).getTime();
    const crash = (how: string): Crash => ({ at, how, runs, alone });
    if (reason === 'OOMKilled') return crash('ran out of memory');
    if (!ENDED_FROM_OUTSIDE.has(exitCode)) return crash(`exited with status ${exitCode}`);
    return exitCode === 137 && at - writtenAt > HUNG_MS ? crash('stopped responding') : undefined;
  } catch {
    return undefined;
  }
}
