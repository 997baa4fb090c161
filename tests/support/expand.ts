import { runToCompletion } from '../../core/slices.ts';
import * as expand from '../../core/workflow/expand.ts';

export const expandPlan = (...given: Parameters<typeof expand.expandPlan>) =>
  runToCompletion(expand.expandPlan(...given));

export const expandCheckout = (...given: Parameters<typeof expand.expandCheckout>) =>
  runToCompletion(expand.expandCheckout(...given));
