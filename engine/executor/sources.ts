// The operators that are ordinary generators over batches, and so start a generated loop.

import { unreachable } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Plan } from '../algebra/plan.ts';
import { compileForeign } from '../sources/execute.ts';
import { compileBitVector } from './bit-vector.ts';
import { compileCteScan, compileRecursive, compileWith } from './cte.ts';
import { compileExchange } from './exchange.ts';
import { isFeed, runFeed } from './feed.ts';
import { compileFragmentScan } from './fragment-scan.ts';
import type { Runner } from './frame.ts';
import { compileFunctionScan } from './function-scan.ts';
import { compileGather } from './gather.ts';
import { compileMeasure } from './measure.ts';
import { compileLock } from './modify.ts';
import { compileRelationScan } from './relation-scan.ts';
import { compileSetOperation } from './set-operation.ts';
import { compileWrite } from './triggers.ts';
import { compileValues } from './values.ts';
import { compileWindow } from './window.ts';

const FUSED = ['filter', 'project', 'limit', 'aggregate', 'join', 'sort'] as const;
type Source = Exclude<Plan, { kind: (typeof FUSED)[number] }>;

export const isSource = (plan: Plan): plan is Source => !(FUSED as readonly string[]).includes(plan.kind);

export function compileSource(catalog: Catalog, plan: Source): Runner {
  switch (plan.kind) {
    case 'scan':
      return compileRelationScan(catalog, plan);
    case 'foreign':
      return compileForeign(catalog, plan);
    case 'values':
      return compileValues(catalog, plan);
    case 'functionScan':
      return isFeed(plan) ? runFeed : compileFunctionScan(catalog, plan);
    case 'window':
      return compileWindow(catalog, plan);
    case 'with':
      return compileWith(catalog, plan);
    case 'cteScan':
      return compileCteScan(plan);
    case 'recursive':
      return compileRecursive(catalog, plan);
    case 'setOperation':
      return compileSetOperation(catalog, plan);
    case 'lock':
      return compileLock(catalog, plan);
    case 'modify':
      return compileWrite(catalog, plan);
    case 'fragmentScan':
      return compileFragmentScan(catalog, plan);
    case 'gather':
    case 'dispatch':
      return compileGather(catalog, plan);
    case 'exchange':
      return compileExchange(catalog, plan);
    case 'bitVector':
      return compileBitVector(catalog, plan);
    case 'measure':
      return compileMeasure(catalog, plan);
    default:
      return unreachable(plan);
  }
}
