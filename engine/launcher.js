/** Whether the worker needs a folder to work in, and one that is its own. Most steps touch no file. */
export function needsFolders({ step, workspace }) {
    return step?.toolContainer !== undefined || workspace !== undefined;
}
