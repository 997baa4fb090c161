import { getOrCreate } from '../../collections.ts';
import { sha256Hex } from '../../digest.ts';
import { formatBytes, limits } from '../../limits.ts';
import { InputError, warningAt } from '../../parse/diagnostics.ts';
import { decodeText } from '../../parse/document.ts';
import type { FileRef } from '../catalog.ts';
import { CatalogTooLargeError } from '../errors.ts';
import { baseName, type FileTree, type TreeFile } from '../file-tree.ts';

/** Stores one root's file contents by digest. Each file is checked against the size limit before it is read. */
export class ContentStore {
  readonly #tree: FileTree;
  readonly #measured = new Map<string, { path: string; bytes: number; executable: boolean }>();
  readonly #content = new Map<string, Uint8Array>();
  #measuredBytes = 0;
  #storedBytes = 0;

  constructor(tree: FileTree) {
    this.#tree = tree;
  }

  /** Counts files that will be read later, so that an oversized catalog is rejected before any of them is read. */
  reserve(paths: Iterable<string>): void {
    for (const path of paths) {
      try {
        this.#measure(path);
      } catch (error) {
        // The error is reported when the file is read.
        if (!(error instanceof InputError)) throw error;
      }
    }
    this.#checkLimit();
  }

  text(path: string): string {
    const location = this.#tree.locate(path);
    const text = decodeText(this.#read(path), location);
    if (text.includes('\0')) throw InputError.at(location, 'is not UTF-8 text; it may be UTF-16. Save it as UTF-8.');
    return text;
  }

  addFile(path: string): FileRef {
    const file = this.#add(this.#read(path));
    return this.#measure(path).executable ? { ...file, executable: true } : file;
  }

  addText(text: string): FileRef {
    return this.#add(Buffer.from(text));
  }

  /** Counts the bytes that YAML alias expansion adds to a file's size. */
  addAliased(bytes: number): void {
    this.#measuredBytes += Math.max(0, bytes);
    this.#checkLimit();
  }

  /** The returned function references only the content, so the file tree can be garbage-collected. */
  reader(): (file: FileRef) => Uint8Array {
    return createReader(this.#content);
  }

  #add(bytes: Uint8Array): FileRef {
    const digest = sha256Hex(bytes);
    if (!this.#content.has(digest)) {
      this.#content.set(digest, bytes);
      this.#storedBytes += bytes.length;
      this.#checkLimit();
    }
    return { digest, bytes: bytes.length };
  }

  #read(path: string): Uint8Array {
    this.#measure(path);
    this.#checkLimit();
    return this.#file(path).read();
  }

  #file(path: string): TreeFile {
    const file = this.#tree.files.get(path);
    if (!file) throw InputError.at(this.#tree.locate(path), 'there is no such file.');
    return file;
  }

  #measure(path: string): { executable: boolean } {
    const file = this.#file(path);
    if (mayHoldSecrets(path) || mayHoldSecrets(file.real)) {
      const message = 'may hold keys, so it is left out. If it holds none, end its name in ".example".';
      throw new InputError([warningAt({ path: this.#tree.locate(path) }, message)]);
    }
    return getOrCreate(this.#measured, file.real, () => {
      const stats = file.stat();
      this.#measuredBytes += stats.bytes;
      return { path, ...stats };
    });
  }

  #checkLimit(): void {
    // YAML aliases can expand to more text than their file holds.
    const bytes = Math.max(this.#measuredBytes, this.#storedBytes);
    if (bytes <= limits.catalogBytes) return;
    const largest = [...this.#measured.values()].sort((a, b) => b.bytes - a.bytes).slice(0, 3);
    const names = largest.map((file) => `${file.path} (${formatBytes(file.bytes)})`).join(', ');
    throw new CatalogTooLargeError(this.#tree.label, bytes, `Remove files, or split it. The largest: ${names}.`);
  }
}

/** True for env files and credential files, but not for their templates. */
function mayHoldSecrets(path: string): boolean {
  const name = baseName(path);
  const isCredentials = /^(\.netrc|\.git-credentials|\.pypirc|id_(rsa|dsa|ecdsa|ed25519))$/.test(name);
  return (isCredentials || /^\.env(rc|\..+)?$/.test(name)) && !/\.(example|sample|template|dist)$/.test(name);
}

function createReader(content: ReadonlyMap<string, Uint8Array>): (file: FileRef) => Uint8Array {
  return ({ digest }) => {
    const bytes = content.get(digest);
    if (!bytes) throw new Error(`The catalog holds no file with the digest ${digest}.`);
    return bytes;
  };
}
