import type { Skill } from '../../catalog/catalog.ts';
import type { Definitions } from '../../catalog/load/definitions.ts';
import { splitMarkdown } from '../../catalog/load/frontmatter.ts';
import { InputError } from '../../input/problem.ts';
import { SKILL_CHARS } from '../../prompt/settings.ts';
import { countPoints } from '../../prompt/tokens.ts';
import type { Proposal } from '../proposals.ts';
import type { Edits } from './edits.ts';
import type { Home } from './homes.ts';
import { withProposal } from './markdown.ts';
import { valueOf, withValue } from './yaml.ts';
import type { Field } from './yaml.ts';

/** Adds the proposal's line there, and gives the file that holds it. Throws an `InputError` where that can't be done. */
export function writeProposal(proposal: Proposal, home: Home, defined: Definitions, edits: Edits): string {
  switch (home.kind) {
    case 'file':
      edits.write(home.path, withProposal(edits.read(home.path), proposal, 'end'));
      return home.path;
    case 'body':
      return writeInBody(proposal, home.skill, defined, edits);
    case 'backstory': {
      const path = defined.agents.find(({ entry }) => entry.id === home.agent)?.path ?? '';
      const field: Field = { entry: { kind: 'agent', id: home.agent }, key: 'backstory' };
      setField(edits, path, field, withProposal(textAt(edits, path, field), proposal, 'end'));
      return path;
    }
  }
}

/** A body that is cut takes the line at its start, and `inject.max_chars` grows so that the line pushes nothing out. */
function writeInBody(proposal: Proposal, skill: Skill, { drafts }: Definitions, edits: Edits): string {
  const { id, source, inject } = skill;
  const bodyPath = drafts.find((draft) => draft.skill.id === id && draft.path === source)?.bodyPath;
  const entry = { kind: 'skill', id } as const;
  const inline: Field = { entry, within: 'content', key: 'body' };
  const { head, body } = bodyPath === undefined ? { body: textAt(edits, source, inline) } : bodyIn(edits, bodyPath);

  const limit: Field = { entry, within: 'inject', key: 'max_chars' };
  const most = inject.maxChars === undefined ? Infinity : currentLimit(edits, source, limit, inject.maxChars);
  const sizeOf = (text: string): number => countPoints(text.trim());
  const atEnd = withProposal(body, proposal, 'end');
  const isCut = sizeOf(body) > most || sizeOf(`${inject.heading}\n\n${atEnd}`) > SKILL_CHARS.usual;
  const edited = isCut ? withProposal(body, proposal, 'start') : atEnd;

  if (sizeOf(edited) > most) setField(edits, source, limit, most + sizeOf(edited) - sizeOf(body));
  if (bodyPath === undefined) setField(edits, source, inline, edited);
  else edits.write(bodyPath, head + edited);
  return bodyPath ?? source;
}

/** As loaded, unless an earlier line has raised it. */
function currentLimit(edits: Edits, path: string, field: Field, loaded: number): number {
  const written = valueOf(edits.read(path), field);
  return typeof written === 'number' ? Math.max(written, loaded) : loaded;
}

/** The file's text, parted where its frontmatter ends. */
function bodyIn(edits: Edits, path: string): { head: string; body: string } {
  const text = edits.read(path);
  const { body } = splitMarkdown(text);
  if (body === '') return { head: text.trim() && `${text.trimEnd()}\n\n`, body };
  const start = text.trimEnd().length - body.length;
  return { head: text.slice(0, start), body: text.slice(start) };
}

function textAt(edits: Edits, path: string, field: Field): string {
  const value = valueOf(edits.read(path), field);
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}

function setField(edits: Edits, path: string, field: Field, value: string | number): void {
  const edited = withValue(edits.read(path), field, value);
  if (edited !== undefined) return edits.write(path, edited);
  const name = [field.within, field.key].filter(Boolean).join('.');
  throw InputError.at(path, `${name} of "${field.entry.id}" can't be changed where it stands.`);
}
