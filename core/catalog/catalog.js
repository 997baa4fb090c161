import { getFirstEnv } from '../environment.ts';
import { compareText, formatCount } from '../text.ts';
/** `PLUGIN:ID`, or the id of a skill that is in no plugin. */
export function qualifySkillId({ id, plugin }) {
    return plugin === undefined || id.startsWith(`${plugin}:`) ? id : `${plugin}:${id}`;
}
/** A plugin's skill whose plain id another skill has. */
export function withQualifiedId(skill) {
    const id = qualifySkillId(skill);
    const heading = skill.inject.heading === defaultHeading(skill.id) ? defaultHeading(id) : skill.inject.heading;
    return { ...skill, id, inject: { ...skill.inject, heading } };
}
export function defaultHeading(id) {
    return `## ${id} (skill)`;
}
/** The skill with this id, or the one that `PLUGIN:ID` names. */
export function findSkill({ skills }, name) {
    const plain = skills.get(name.slice(name.indexOf(':') + 1));
    return skills.get(name) ?? (plain && qualifySkillId(plain) === name ? plain : undefined);
}
export function readCatalogText(catalog, file) {
    return new TextDecoder().decode(catalog.read(file));
}
/** Every file that these skills can read, bodies included. One that several share comes once for each. */
export function* listFileRefs(catalog, skills) {
    for (const skill of skills) {
        yield skill.body;
        const library = catalog.libraries.get(skill.library);
        for (const path of [...skill.files, ...skill.sharedFiles]) {
            const file = library?.get(path);
            if (file)
                yield file;
        }
    }
}
export function compareIds(a, b) {
    return compareText(a.id, b.id);
}
export function isCatalogEmpty({ skills, agents, mcpServers, tools }) {
    return skills.size + agents.size + mcpServers.size + tools.size === 0;
}
/** `3 skills, 1 agent and 2 MCP servers`. */
export function describeCatalogContents({ skills, agents, mcpServers, tools }) {
    const parts = [
        formatCount(skills.size, 'skill'),
        formatCount(agents.size, 'agent'),
        ...(mcpServers.size > 0 ? [formatCount(mcpServers.size, 'MCP server')] : []),
        ...(tools.size > 0 ? [formatCount(tools.size, 'tool')] : []),
    ];
    return `${parts.slice(0, -1).join(', ')} and ${parts.at(-1)}`;
}
/** What an entry lacks here, as phrases such as "the variable X". Empty where it can be used. */
export function findUnmetGates(entry, env) {
    const { requiredEnv, requiredEnvAny, missingFiles } = entry.gates;
    const isSet = (name) => Object.hasOwn(env, name) && getFirstEnv(env, name) !== undefined;
    const missing = requiredEnv.filter((name) => !isSet(name)).map((name) => `the variable ${name}`);
    if (requiredEnvAny.length > 0 && !requiredEnvAny.some(isSet)) {
        missing.push(`${requiredEnvAny.length > 1 ? 'one of the variables' : 'the variable'} ${requiredEnvAny.join(', ')}`);
    }
    return [...missing, ...missingFiles.map((file) => `the file ${file}`)];
}
