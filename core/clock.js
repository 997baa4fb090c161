/** Node fires a longer timer at once. Whoever wakes early finds nothing due, and sets the next one. */
const MAX_TIMER_MS = 2 ** 31 - 1;
export const systemClock = {
    now: () => Date.now(),
    after(ms, action) {
        const timer = setTimeout(action, Math.min(ms, MAX_TIMER_MS));
        return () => clearTimeout(timer);
    },
    yield: () => new Promise((resolve) => setImmediate(resolve)),
};
/** Resolves after the time, or at once on abort. */
export function sleep(clock, ms, signal) {
    if (signal.aborted)
        return Promise.resolve();
    return new Promise((resolve) => {
        const wake = () => {
            cancel();
            signal.removeEventListener('abort', wake);
            resolve();
        };
        const cancel = clock.after(ms, wake);
        signal.addEventListener('abort', wake);
    });
}
/** The pause after so many failures in a row: `firstMs`, doubled each time, up to `mostMs`. */
export function backoff(failures, firstMs, maxMs) {
    return Math.min(maxMs, firstMs * 2 ** Math.max(0, failures - 1));
}
/** `850ms`, `4.2s`, `3m20s`, `1h5m` */
export function formatDuration(ms) {
    if (ms < 1000)
        return `${Math.round(ms)}ms`;
    if (ms < 59950)
        return `${Number((ms / 1000).toFixed(1))}s`;
    const seconds = Math.round(ms / 1000);
    const [large, small, units] = seconds < 3600 ? [60, 1, 'ms'] : [3600, 60, 'hm'];
    const rest = Math.floor((seconds % large) / small);
    return `${Math.floor(seconds / large)}${units[0]}${rest > 0 ? `${rest}${units[1]}` : ''}`;
}
