export const toDerivationKey = ({ task, step }) => `${task} ${step}`;
/** Whether that time has come. If not, the run is woken then. */
export function isDue(at, { now, wake }) {
    if (now < at)
        wake(at);
    return now >= at;
}
