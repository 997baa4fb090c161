import { atOnce } from '../../core/slices.ts';
import { expandingCheckout, expandingPlan } from '../../core/workflow/expand.ts';

export const expandPlan = (...given: Parameters<typeof expandingPlan>) => atOnce(expandingPlan(...given));

export const expandCheckout = (...given: Parameters<typeof expandingCheckout>) => atOnce(expandingCheckout(...given));
