/** The value of the first variable that is set and not blank. */
export function getFirstEnv(env, ...names) {
    return names.map((name) => env[name]?.trim()).find(Boolean);
}
