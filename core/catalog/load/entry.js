import { z } from 'zod';
import { warningAt } from '../../parse/diagnostics.ts';
import { isRecord } from '../../parse/json.ts';
import { didYouMean } from '../../text.ts';
import { unwrapInputError } from '../errors.ts';
/** One field of a document as a document of its own, whose places are still those of the file. */
export function selectField(document, field) {
    return {
        value: field.reduce((value, key) => (value ? Reflect.get(Object(value), key) : undefined), document.value),
        warnings: [],
        locate: (inner, part) => document.locate([...field, ...inner], part),
        plainScalarText: (inner) => document.plainScalarText([...field, ...inner]),
    };
}
/** Entries are written for other tools too, so a field that is not known is a warning. */
export function checkUnknownFields(document, known) {
    const keys = isRecord(document.value) ? Object.keys(document.value) : [];
    return keys
        .filter((key) => !known.includes(key))
        .map((key) => warningAt(document.locate([key], 'key'), `the field "${key}" is unknown and ignored.${didYouMean(key, known)}`));
}
/** A file's text without what is not UTF-8. In another encoding, that still shows its keys and ids. */
export function readLossily(tree, path) {
    try {
        const text = new TextDecoder().decode(tree.files.get(path)?.read());
        return text.replaceAll('\0', '').replaceAll('\uFFFD', '').replaceAll(/\r\n?/g, '\n');
    }
    catch (error) {
        unwrapInputError(error);
        return '';
    }
}
export const idField = z
    .string()
    .trim()
    .regex(/^[^\p{Cc}]{1,128}$/u, 'an id is one line of 1 to 128 characters');
/** Text that people also write as a list of phrases. */
export const proseField = z.preprocess((value) => (Array.isArray(value) && value.every((item) => typeof item !== 'object') ? value.join(', ') : value), z.string().trim().nullish());
/** A list that people also write as one line with commas. */
const listField = z
    .preprocess((value) => (typeof value === 'string' ? value.split(',') : value), z.array(z.string().trim()).nullish())
    .transform((items) => [...new Set(items)].filter(Boolean));
/** What skills, MCP servers and tools have in common: the planner's fields, and the gates. */
export const commonEntrySchema = z.object({
    id: idField,
    description: proseField,
    capabilities: proseField,
    good_for: proseField,
    planner_hint: proseField,
    user_goal_keywords: listField,
    match_keywords: listField,
    required_env: listField,
    required_env_any: listField,
    required_files: listField,
});
export function toCatalogEntry(fields, sourceFile) {
    return {
        id: fields.id,
        source: sourceFile.source,
        description: fields.description ?? '',
        capabilities: fields.capabilities || undefined,
        goodFor: fields.good_for || undefined,
        plannerHint: fields.planner_hint || undefined,
        keywords: [...new Set([...fields.user_goal_keywords, ...fields.match_keywords])],
        gates: {
            requiredEnv: fields.required_env,
            requiredEnvAny: fields.required_env_any,
            missingFiles: fields.required_files.filter((file) => !sourceFile.exists(file)),
        },
    };
}
