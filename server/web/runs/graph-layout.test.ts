import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compareByHealth, groupWaves } from '../../../client/runs/view.ts';
import { healthLevels } from '../../../core/run/health.ts';
import type { StepNode } from '../../api/responses.ts';
import { BOX_SIZE, collapseGraph, getColumnLeft, layOutGraph } from './graph-layout.ts';

const stepSpecs = fc.record({
  health: fc.constantFrom(...healthLevels),
  back: fc.array(fc.integer({ min: 1, max: 30 }), { maxLength: 3 }),
});

const graphs = fc.array(stepSpecs, { minLength: 1, maxLength: 150, size: 'max' }).map((all) => {
  const steps: StepNode[] = [];
  for (const [at, { health, back }] of all.entries()) {
    const before = [...new Set(back.flatMap((far) => steps[at - far] ?? []))];
    const wave = 1 + Math.max(0, ...before.map((step) => step.wave));
    steps.push({ id: `s${at}`, wave, health, phase: 'Running', attempts: 1, dependsOn: before.map(({ id }) => id) });
  }
  return steps;
});

it('draws any graph as few non-overlapping boxes that hold each step once, and never collapses the selected step', () => {
  const property = fc.property(graphs, fc.nat(), (steps, pick) => {
    const selected = steps[pick % steps.length]!;
    const collapsed = collapseGraph(steps, groupWaves(steps), selected);
    const boxes = collapsed.columns.flatMap((column) => column.boxes);
    expect(boxes.length).toBeLessThanOrEqual(60);
    expect(boxes.flatMap((box) => box.steps.map(({ id }) => id)).sort()).toEqual(steps.map(({ id }) => id).sort());
    expect(boxes.map(({ key }) => key)).toContain(`step ${selected.id}`);
    expect(boxes.toSorted(compareByHealth)[0]!.health).toBe(steps.toSorted(compareByHealth)[0]!.health);

    const { tops, lines, omitted } = layOutGraph(collapsed);
    expect(lines.length + omitted).toBe(collapsed.edges.length);
    for (const column of collapsed.columns) {
      const its = column.boxes.map(({ key }) => tops.get(key)!).sort((a, b) => a - b);
      for (const [at, top] of its.slice(1).entries()) expect(top - its[at]!).toBeGreaterThan(BOX_SIZE.height);
    }
    for (const { to, path } of lines) {
      const column = collapsed.columns.findIndex((each) => each.boxes.some(({ key }) => key === to));
      expect(path.split(' ').slice(-2).map(Number)).toEqual([
        getColumnLeft(column),
        expect.closeTo(tops.get(to)! + BOX_SIZE.height / 2),
      ]);
    }
  });
  fc.assert(property, { numRuns: 30 });
});
