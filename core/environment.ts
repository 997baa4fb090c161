/** Environment variables. Only a `main` reads `process.env`; other code receives this. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** The value of the first variable that is set and not blank. */
export function getFirstEnv(env: Environment, ...names: string[]): string | undefined {
  return names.map((name) => env[name]?.trim()).find(Boolean);
}
