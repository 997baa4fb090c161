import { jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { INTERRUPTED } from '../../../client/runs/view.ts';
/** Each health has a shape of its own, so that none is told by colour alone. */
const SHAPES = {
    Failed: 'M4 4l8 8M12 4l-8 8',
    Interrupted: 'M4 4h8v8H4z',
    Cancelled: 'M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3M4.5 11.5l7-7',
    'Not started': 'M4 8h8',
    Skipped: 'M3.5 4l4 4-4 4M9 4l4 4-4 4',
    Stalled: 'M4 2.5h8M4 13.5h8M5 2.5c0 5 6 6 6 11M11 2.5c0 5-6 6-6 11',
    Blocked: 'M5.5 3.5v9M10.5 3.5v9',
    Concern: 'M8 3v6.2M8 12.8v.2',
    Healthy: 'M5 3.5v9l7.5-4.5z',
    Waiting: 'M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3',
    Complete: 'M3 8.5l3.5 3.5L13 4.5',
};
const PHASE_LABELS = {
    Pending: 'Waiting',
    Planning: 'Healthy',
    Running: 'Healthy',
    Blocked: 'Blocked',
    Suspended: 'Blocked',
    Succeeded: 'Complete',
    Failed: 'Failed',
    Cancelled: 'Cancelled',
};
export function StatusIcon({ health }) {
    return (_jsx("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true", children: _jsx("path", { d: SHAPES[health] }) }));
}
export function Badge({ health, label = health }) {
    return (_jsxs("span", { class: "badge", "data-health": health, children: [_jsx(StatusIcon, { health: health }), label] }));
}
/** A local run whose process has stopped has not ended, but is not running either. */
export const getPhaseLabel = ({ phase, reason, }) => (reason === INTERRUPTED ? INTERRUPTED : phase);
export function PhaseBadge(run) {
    const label = getPhaseLabel(run);
    return _jsx(Badge, { health: label === INTERRUPTED ? label : PHASE_LABELS[label], label: label });
}
