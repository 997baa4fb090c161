import { digestOf } from '../../core/digest.ts';

const LONGEST = 64;

/** What every provider takes as a tool's name. Gemini wants a letter or `_` first. */
const LEGAL = /^[A-Za-z_][\w-]{0,63}$/;

export interface Named {
  server: string;
  name: string;
}

/**
 * A legal name for each tool, unlike every other and every reserved one. A tool keeps its own name where it can.
 * One that two servers have gets its server's id in front, and one that still clashes or is too long ends in a digest.
 * The order of the list changes nothing, so a resumed conversation means the same tools.
 */
export function legalNames(tools: readonly Named[], reserved: readonly string[]): string[] {
  const own = [...reserved, ...tools.map(({ name }) => name)];
  const isOnly = (name: string, among: readonly string[]): boolean => among.indexOf(name) === among.lastIndexOf(name);
  const wanted = tools.map(({ server, name }) =>
    (isOnly(name, own) ? name : `${server}_${name}`).replaceAll(/[^\w-]/g, '_').replace(/^(?![A-Za-z_])/, '_'),
  );
  const all = [...reserved, ...wanted];
  return tools.map(({ server, name }, at) => {
    const candidate = wanted[at] ?? name;
    if (LEGAL.test(candidate) && (candidate === name || isOnly(candidate, all))) return candidate;
    return withDigest(candidate, JSON.stringify([server, name]));
  });
}

/** A field's name as Anthropic takes it at the top of a schema. */
export function legalField(name: string): string {
  return /^[\w.-]{1,64}$/.test(name) ? name : withDigest(name.replaceAll(/[^\w.-]/g, '_'), name);
}

function withDigest(start: string, identity: string): string {
  return `${start.slice(0, LONGEST - 9)}_${digestOf(identity).slice(0, 8)}`;
}
