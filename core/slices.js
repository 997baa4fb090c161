import pLimit from 'p-limit';
import { systemClock } from './clock.ts';
const SLICE_MS = 20;
/** The process has one thread, so taking turns would finish no work sooner, and would hold the memory of all at once. */
const oneAtATime = pLimit(1);
export function runToCompletion(work) {
    for (;;) {
        const next = work.next();
        if (next.done)
            return next.value;
    }
}
/** Gives up the thread between slices. Work that one slice finishes waits for no other. */
export async function runInSlices(work, clock = systemClock) {
    const slice = () => {
        const end = clock.now() + SLICE_MS;
        let next = work.next();
        while (!next.done && clock.now() < end)
            next = work.next();
        return next;
    };
    const first = slice();
    if (first.done)
        return first.value;
    return oneAtATime(async () => {
        for (;;) {
            await clock.yield();
            const next = slice();
            if (next.done)
                return next.value;
        }
    });
}
