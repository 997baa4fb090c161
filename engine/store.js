import { openCatalogSnapshot } from '../core/catalog/pack/read.ts';
/** A fault of the store that trying again would not mend, such as a full disk or a damaged record. */
export class PermanentStoreError extends Error {
    name = 'LastingStoreError';
}
/** A body was refused for want of room, and the run must fail. */
export class StorageFullError extends Error {
    name = 'NoRoomError';
    why;
    constructor(why) {
        super(why.message);
        this.why = why;
    }
}
/** A pinned catalog from the parts that were found of those asked for. */
export function openPinnedCatalog(pin, found) {
    const parts = requireCatalogParts(found);
    return openCatalogSnapshot(pin.digest, (name) => parts.get(name));
}
/** A part that is gone will not come back. */
export function requireCatalogParts(parts) {
    for (const [name, bytes] of parts) {
        if (!bytes)
            throw new PermanentStoreError(`the part ${name} of the run's catalog is missing`);
    }
    return parts;
}
