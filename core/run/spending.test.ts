import { expect, it } from 'vitest';
import { formatUsd } from './spending.ts';

it('prints dollars with cents, and a small amount to three digits', () => {
  expect([0, 0.5, 0.1234, 0.00001234, 1234.567].map(formatUsd)).toEqual([
    '$0.00',
    '$0.50',
    '$0.123',
    '$0.0000123',
    '$1,234.57',
  ]);
});
