// Casts to a domain, and the test of its constraints.

import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type Body, defineFunction } from '../../catalog/functions/function.ts';
import { runToEnd, type Steps } from '../../catalog/functions/stepwise.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Domain } from '../../catalog/schema/definitions.ts';
import { defineDomainCheck } from '../../catalog/schema/user-types.ts';
import { anyelement } from '../../catalog/types/pseudo.ts';
import type { TypeId, Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { type Expr, someExpr } from '../algebra/expression.ts';
import type { Evaluator } from '../executor/compile.ts';
import type { Control } from '../executor/control.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from './binder.ts';
import { bindExpression } from './expression.ts';
import { parseStored } from './parse.ts';
import { neutralEnv, scopeOverValue } from './stored-expression.ts';

interface Rules {
  readonly notNull: boolean;
  readonly names: readonly string[];
  readonly evaluate: Evaluator;
  readonly needsSession: boolean;
}

const knownRules = () => new Map<TypeId, Rules>();

/** Those of the domain and of the domains below it, innermost first. */
function rulesOf(env: Env, catalog: Catalog, oid: TypeId): Rules {
  const known = catalog.derive(knownRules).get(oid);
  if (known) return known;
  const chain: Domain[] = [];
  for (let next = catalog.find(oid); next?.kind === 'domain'; next = catalog.find(next.type)) chain.unshift(next);
  const [innermost] = chain;
  if (!innermost) throw new SqlError(SqlState.wrongObjectType, `${catalog.type(oid).displayName} is not a domain`);
  const binder = new Binder(neutralEnv(env, catalog));
  const { scope, value } = scopeOverValue(binder, innermost);
  const checks = chain.flatMap((domain) => domain.checks);
  const conditions = checks.map(({ expression }) => bindExpression(scope, parseStored(expression)));
  const callsSession = (part: Expr) => {
    const definition = part.kind === 'call' ? catalog.function(part.fn) : undefined;
    return definition?.kind === 'function' && definition.needsSession === true;
  };
  const rules = {
    notNull: chain.some((domain) => domain.notNull),
    names: checks.map(({ name }) => name),
    evaluate: compileExpressions(catalog, [value], conditions),
    needsSession: conditions.some((condition) => someExpr(condition, callsSession)),
  };
  catalog.derive(knownRules).set(oid, rules);
  return rules;
}

function* enforce(catalog: Catalog, oid: TypeId, value: Value, env: Env, control: Pick<Control, 'pace'>): Task<Value> {
  const { notNull, names, evaluate } = rulesOf(env, catalog, oid);
  const { name: dataType, displayName } = catalog.type(oid);
  if (value === null && notNull)
    throw new SqlError(SqlState.notNullViolation, `domain ${displayName} does not allow null values`, { dataType });
  const [verdicts] = names.length > 0 ? yield* evaluate(Frame.bare(env, control), [[value]]) : [];
  const constraint = names[verdicts?.indexOf(false) ?? -1];
  if (!constraint) return value;
  const message = `value for domain ${displayName} violates check constraint "${constraint}"`;
  throw new SqlError(SqlState.checkViolation, message, { dataType, constraint });
}

const PAUSE = Promise.resolve();

/** For constraints that need no session, and so wait for nothing. Each chance to pause ends a step. */
function* enforceInSteps(catalog: Catalog, oid: TypeId, value: Value, env: Env): Steps<Value> {
  for (const _ of enforce(catalog, oid, value, env, { pace: () => PAUSE })) yield;
  return value;
}

/** A value that is being read cannot give others a turn, so a check that runs queries may keep the thread this long. */
const CHECK_SLICE_MS = 500;

function enforceNow(catalog: Catalog, oid: TypeId, value: Value, env: Env): Value {
  if (!rulesOf(env, catalog, oid).needsSession) return runToEnd(enforceInSteps(catalog, oid, value, env));
  const control = (env as Partial<Statement>).session?.control;
  const task = control && enforce(catalog, oid, value, env, control);
  if (task && control.inSliceOf(CHECK_SLICE_MS, () => task.next().done)) return value;
  task?.return(null);
  throw unsupported('reading a value of a domain whose constraint must run a query');
}

defineDomainCheck((catalog, domain, value, env) => enforceNow(catalog, domain.oid, value, env));

const signature = {
  kind: 'function',
  schema: 'skerry',
  args: [anyelement.oid],
  returns: anyelement.oid,
  strict: false,
} as const;

const TO_DOMAIN = defineFunction({
  ...signature,
  name: 'to_domain',
  volatility: 'stable',
  implement: ({ returns }) => ((value: Value, env: Env) => enforceNow(env.catalog, returns.oid, value, env)) as Body,
  steps:
    ({ returns }) =>
    (value: Value, env: Env) =>
      enforceInSteps(env.catalog, returns.oid, value, env),
}).id;

const TO_DOMAIN_IN_SESSION = defineFunction({
  ...signature,
  name: 'to_domain_in_session',
  volatility: 'stable',
  needsSession: true,
  waits: true,
  implement: ({ returns }) =>
    ((value: Value, env: Statement) =>
      enforce(env.catalog, returns.oid, value, env, env.session.control)) as unknown as Body,
}).id;

/** `value` is of the domain's base type. Unlike a cast, this sees NULL too. */
export function toDomain({ env, catalog }: Binder, value: Expr, type: TypeId): Expr {
  const fn = rulesOf(env, catalog, type).needsSession ? TO_DOMAIN_IN_SESSION : TO_DOMAIN;
  return { kind: 'call', fn, type, args: [value] };
}

export const isDomainCheck = (expr: Expr): boolean => expr.kind === 'call' && expr.fn.startsWith('skerry.to_domain');
