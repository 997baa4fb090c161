import type { Reporter, TestModule } from 'vitest/node';

/**
 * Fails the run if a test was skipped, as happens when a program that it needs is missing.
 * Only a test with the tag `optional` may be skipped.
 */
export class FailOnSkip implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]) {
    const skipped = modules
      .flatMap((module) => [...module.children.allTests('skipped')])
      .filter(({ tags }) => !tags.includes('optional'));
    if (skipped.length === 0) return;
    console.error('These tests were skipped. CONTRIBUTING.md lists the programs that they need.');
    for (const { module, fullName } of skipped) console.error(`  ${module.relativeModuleId}: ${fullName}`);
    process.exitCode = 1;
  }
}
