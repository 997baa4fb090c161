/** The root's own is the empty path. */
export function parentFolder(path) {
    return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}
export function baseName(path) {
    return path.slice(path.lastIndexOf('/') + 1);
}
export function joinFolder(folder, name) {
    return folder === '' ? name : `${folder}/${name}`;
}
export function isInFolder(path, folder) {
    return folder === '' || path === folder || path.startsWith(`${folder}/`);
}
/** The folders that hold a path, from the nearest to the root. */
export function listAncestorFolders(path) {
    const folders = [];
    for (let at = path; at !== ''; at = parentFolder(at))
        folders.push(parentFolder(at));
    return folders;
}
