import { groupWaves } from '../../../client/runs/view.ts';
import { apiPath, callApi, useLoad } from '../state/api.ts';
/** A run, kept up with what changes. Several can be used side by side. */
export function useRun(name) {
    const load = async (last) => applyUpdate(last, await callApi('GET', apiPath `/runs/${name}?since=${last?.revision ?? ''}`));
    return useLoad(name, load, { everyMs: 750 });
}
function applyUpdate(last, update) {
    const { whole, steps, gone, waves, ...header } = update;
    const headerJson = JSON.stringify(header);
    if (last && !whole && steps.length + gone.length === 0)
        return headerJson === last.headerJson
            ? last
            : { ...header, headerJson, byId: last.byId, steps: last.steps, waves: last.waves };
    const byId = new Map(whole ? [] : last?.byId);
    for (const step of steps)
        byId.set(step.id, step);
    for (const id of gone)
        byId.delete(id);
    return { ...header, headerJson, byId, steps: sortSteps(byId), waves: waves ?? groupWaves(byId.values()) };
}
function sortSteps(byId) {
    const positions = new Map([...byId.keys()].map((id, position) => [id, position]));
    const getPosition = ({ id, itemOf = id }) => positions.get(itemOf) ?? positions.get(id) ?? 0;
    return [...byId.values()].sort((a, b) => a.wave - b.wave || getPosition(a) - getPosition(b));
}
