import { errorAt, warningAt, type Diagnostic, type SourceLocation } from '../../parse/diagnostics.ts';
import { isRecord } from '../../parse/json.ts';
import { countCodePoints } from '../../prompt/tokens.ts';
import { didYouMean, formatCount } from '../../text.ts';
import { baseName } from '../file-tree.ts';
import { parseFrontmatter, type MarkdownParts } from '../load/frontmatter.ts';

const MAX_LENGTHS = { name: 64, description: 1024, compatibility: 500 };
const NAME = /^[\p{Ll}\p{Lo}\p{Nd}]+(-[\p{Ll}\p{Lo}\p{Nd}]+)*$/u;

const SPECIFIED_FIELDS = ['name', 'description', 'license', 'compatibility', 'metadata', 'allowed-tools'];
const KNOWN_FIELDS = [...SPECIFIED_FIELDS, 'disable-model-invocation'];

type Field = { value: unknown; location: SourceLocation };

/** Checks a `SKILL.md` against the Agent Skills specification. */
export function checkSpecification(
  { frontmatter }: MarkdownParts,
  path: string,
  folderName: string,
  isOverride: boolean,
): Diagnostic[] {
  const hint = 'Start it with a name and a description between two lines of "---".';
  if (!frontmatter) return [errorAt({ path }, `has no frontmatter. ${hint}`)];
  const { fields, warnings } = parseFrontmatter(frontmatter, path);
  const field = (key: string): Field => ({
    value: fields.get(key)?.value ?? undefined,
    location: { path, line: fields.get(key)?.line ?? frontmatter.line },
  });
  const unknown = [...fields.keys()].filter((key) => !KNOWN_FIELDS.includes(key));
  return [
    ...(baseName(path) === 'SKILL.md' ? [] : [warningAt({ path }, 'other tools may miss it. Rename it to SKILL.md.')]),
    ...warnings,
    ...Object.entries(MAX_LENGTHS).flatMap(([key, max]) => checkText(key, field(key), max)),
    ...checkName(field('name'), folderName, isOverride),
    ...checkShapes(field('metadata'), field('allowed-tools')),
    ...unknown.map((key) => {
      const fix = didYouMean(key, KNOWN_FIELDS) || ' Move it under metadata.';
      return warningAt(field(key).location, `the field "${key}" is not in the specification, and is ignored.${fix}`);
    }),
  ];
}

function checkText(key: string, { value, location }: Field, max: number): Diagnostic[] {
  if (value === undefined || (typeof value === 'string' && !value.trim())) {
    return key === 'compatibility' ? [] : [errorAt(location, `the ${key} is missing. The specification requires one.`)];
  }
  if (typeof value !== 'string') return [errorAt(location, `the ${key} must be text. Put it in quotes.`)];
  const length = countCodePoints(value.trim());
  if (length <= max) return [];
  const limit = max.toLocaleString('en-US');
  return [errorAt(location, `the ${key} has ${formatCount(length, 'character')}, and may have ${limit}. Shorten it.`)];
}

/** An override is exempt from the rule on characters, because it must keep the id that it replaces. */
function checkName({ value: name, location }: Field, folderName: string, isOverride: boolean): Diagnostic[] {
  if (typeof name !== 'string' || !name.trim()) return [];
  return [
    !isOverride && !NAME.test(name) && 'may hold only lower-case letters, digits and single inner hyphens.',
    name.normalize() !== folderName.normalize() && `does not match its folder, "${folderName}". Rename one of them.`,
  ].flatMap((problem) => (problem ? errorAt(location, `the name "${name}" ${problem}`) : []));
}

function checkShapes(metadata: Field, tools: Field): Diagnostic[] {
  const problems: Diagnostic[] = [];
  if (metadata.value !== undefined && !isRecord(metadata.value)) {
    problems.push(errorAt(metadata.location, 'metadata must be a map. Indent its "key: value" lines below it.'));
  }
  if (tools.value !== undefined && typeof tools.value !== 'string') {
    const message = 'the specification writes allowed-tools as one line, with spaces between.';
    problems.push(warningAt(tools.location, message));
  }
  return problems;
}
