// What a plan reads that could be missing, or could have changed outside Skerry. It is worked out once for each plan.

import type { Env } from '../../catalog/env.ts';
import { builtinFunctions } from '../../catalog/functions/function.ts';
import { BUILTIN_SCHEMAS } from '../../catalog/schema/builtins.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { defineGrouping } from '../../catalog/schema/grouping.ts';
import type { ForeignTable, Oid, Table } from '../../catalog/schema/objects.ts';
import { defineSetting, parseBoolean } from '../../catalog/settings.ts';
import { someExpr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { partsOf, somePlan } from '../algebra/walk.ts';

defineSetting({
  name: 'skerry.partial_results',
  initial: 'off',
  kind: 'bool',
  description: 'Lets a read run on the data that can be reached, and say what its answer is worth.',
});
defineSetting({
  name: 'skerry.partial_model',
  initial: 'partition',
  kind: 'enum',
  choices: ['query', 'operator', 'column', 'partition'],
  description: 'How finely a partial answer is analysed.',
  planNeutral: true,
});

/** Set while planning for a read that lacks a store. Only the client's node knows what is missing, so no other may join. */
export const GATHERS_ONLY = 'skerry.gathers_only';

export type Stored = Table | ForeignTable;

export interface Profile {
  readonly tables: readonly Stored[];
  readonly written: readonly Oid[];
  /** It calls a function that a user wrote, which may read any table. */
  readonly callsRoutine: boolean;
  readonly readsCatalog: boolean;
  readonly allowsPartial: boolean;
}

export const isIncomplete = ({ options }: Stored): boolean => parseBoolean(options.incomplete ?? 'off') === true;

const incompleteTables = defineGrouping((object) =>
  (object.kind === 'table' || object.kind === 'foreignTable') && isIncomplete(object) ? [[0, object]] : [],
);

export const hasIncompleteTables = (catalog: Catalog): boolean => catalog.group(incompleteTables, 0).length > 0;

export const isRoutine = (catalog: Catalog, fn: string): boolean => {
  const { id, schema } = catalog.function(fn);
  return schema !== 'pg_catalog' && !builtinFunctions().has(id);
};

export function profileOf({ catalog, settings }: Env, plan: Plan): Profile {
  const tables = new Set<Stored>();
  const written: Oid[] = [];
  let [callsRoutine, readsCatalog] = [false, false];
  somePlan(plan, (part) => {
    const relation = part.kind === 'scan' ? catalog.find(part.relation) : undefined;
    if (relation?.kind === 'table' || relation?.kind === 'foreignTable') tables.add(relation);
    readsCatalog ||= relation?.kind === 'systemTable' && relation.parent !== BUILTIN_SCHEMAS.skerry;
    if (part.kind === 'modify') written.push(part.table);
    callsRoutine ||= partsOf(part).expressions.some((expr) =>
      someExpr(expr, (e) => e.kind === 'call' && isRoutine(catalog, e.fn)),
    );
    return false;
  });
  return {
    tables: [...tables],
    written,
    callsRoutine,
    readsCatalog,
    allowsPartial: settings.isOn('skerry.partial_results'),
  };
}

function touchesSources(env: Env, { tables, written, readsCatalog }: Profile): boolean {
  const touched = [...tables, ...written.map((oid) => env.catalog.find(oid))];
  return readsCatalog || touched.some((table) => table?.kind === 'foreignTable');
}

/** False for most plans, which then run with no further thought of any of this. */
export function needsCare(env: Env, plan: Plan): boolean {
  const { catalog, settings } = env;
  if (settings.isOn('skerry.partial_results') || hasIncompleteTables(catalog)) return true;
  return catalog.all('server').length > 0 && touchesSources(env, profileOf(env, plan));
}

/** Whether it needs care only once one of its own stores is lost. */
export function isPlainWhileWhole(env: Env, plan: Plan): boolean {
  const profile = profileOf(env, plan);
  return !profile.callsRoutine && !profile.tables.some(isIncomplete) && !touchesSources(env, profile);
}
