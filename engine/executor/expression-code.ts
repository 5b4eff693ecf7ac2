// Expressions to JavaScript expressions. NULL is `null`, and a step that may wait is a `yield*`.

import type { Env } from '../../catalog/env.ts';
import { must, unreachable } from '../../catalog/errors.ts';
import { findCast } from '../../catalog/functions/cast.ts';
import type { Comparison } from '../../catalog/functions/function.ts';
import type { Steps } from '../../catalog/functions/stepwise.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { type Datum, orderOf, type Row, type TypeId, type Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Call, Expr } from '../algebra/expression.ts';
import { isSameForAllRows } from '../optimizer/facts.ts';
import type { Control } from './control.ts';
import { inlineArithmetic } from './inline-arithmetic.ts';
import { searchedFirst } from './like-code.ts';
import { longValuesCode, slowCall } from './long-values.ts';
import { perWord } from './per-word.ts';
import type { Code, Program } from './program.ts';
import { inUnits, scaledCode } from './scaled.ts';
import { subqueryCode } from './subquery.ts';

const OPERATORS: Record<Comparison, Code> = { '=': '===', '<>': '!==', '<': '<', '<=': '<=', '>': '>', '>=': '>=' };

/** An IN list longer than this becomes a set. */
const SHORT_LIST = 4;

export const callSite = (catalog: Catalog, args: readonly Expr[], returns: TypeId) => ({
  args: args.map((arg) => catalog.type(arg.type)),
  returns: catalog.type(returns),
});

/** What a cast does to a value that is not NULL, or undefined if nothing. */
export function castFunction(
  catalog: Catalog,
  expr: Extract<Expr, { kind: 'cast' }>,
): ((value: Datum, env: Env) => Value) | undefined {
  const { type, typmod = -1, explicit, args } = expr;
  const target = catalog.type(type);
  const cast = args[0].type === type ? undefined : must(findCast(catalog.type(args[0].type), target));
  const convert = (expr.compared && cast?.forComparison) || cast?.convert;
  const { modifier } = target;
  if (typmod < 0 || !modifier) return convert;
  return (value, env) => {
    const converted = convert ? convert(value, env, typmod) : value;
    return converted === null ? null : modifier.apply(converted, typmod, explicit);
  };
}

/** Evaluates the operands, and gives NULL if any is. `use` gets a name for each. */
export function strictly(program: Program, operands: readonly Expr[], use: (...names: Code[]) => Code): Code {
  const checks: Code[] = [];
  const names = operands.map((operand) => {
    const code = expressionCode(program, operand);
    if (operand.kind === 'const' && operand.value !== null) return code;
    const name = /^\w+$/.test(code) ? code : program.variable();
    checks.push(name === code ? `${name} === null` : `(${name} = ${code}) === null`);
    return name;
  });
  return checks.length > 0 ? `(${checks.join(' || ')} ? null : ${use(...names)})` : use(...names);
}

export function comparisonCode(program: Program, type: TypeId, op: Comparison, left: Code, right: Code): Code {
  const order = orderOf(program.catalog.type(type));
  const direct = order.native || (!order.identity && (op === '=' || op === '<>'));
  return direct
    ? `(${left} ${OPERATORS[op]} ${right})`
    : `(${program.ref(order.compare)}(${left}, ${right}) ${OPERATORS[op]} 0)`;
}

function* resume(steps: Steps<Value>, control: Control): Task<Value> {
  for (;;) {
    const pause = control.pace();
    if (pause) yield pause;
    const step = steps.next();
    if (step.done) return step.value;
  }
}

/** Most calls end in their first step, and never read the clock. */
function pacedCode(program: Program, call: Code): Code {
  const [steps, first] = [program.variable(), program.variable()];
  return `((${first} = (${steps} = ${call}).next()).done ? ${first}.value : yield* ${program.ref(resume)}(${steps}, frame.control))`;
}

function callCode(program: Program, expr: Call): Code {
  const { fn, args, type, fields } = expr;
  const definition = program.catalog.function(fn);
  if (definition.kind === 'aggregate') throw new Error(`${fn} is called as a function`);
  const site = { ...callSite(program.catalog, args, type), fields };
  const steps = program.mayPause ? definition.steps?.(site) : undefined;
  const body = program.ref(steps ?? definition.implement(site));
  const fixed = definition.args.length - 1;
  const mayBeLong = site.args.map(({ storage }) => storage === 'text' || storage === 'blob');
  const mayBeLarge = [site.returns, ...site.args].some(({ storage }) => storage === 'packed' || storage === 'decimal');
  const invoke = (...names: Code[]) => {
    const passed = definition.variadic ? [...names.slice(0, fixed), `[${names.slice(fixed)}]`] : names;
    const plain = `(${definition.waits ? 'yield* ' : ''}${body}(${[...passed, 'env']}))`;
    const call = steps ? pacedCode(program, plain) : mayBeLarge ? slowCall(program, plain) : plain;
    const long = names.filter((_, i) => mayBeLong[i]);
    if (long.length > 0) return longValuesCode(program, expr, names, long, call);
    return definition.strict ? inlineArithmetic(program, expr, names, call) : call;
  };
  if (definition.strict) return strictly(program, args, invoke);
  const codes = args.map((arg) => expressionCode(program, arg));
  if (!mayBeLong.includes(true)) return invoke(...codes);
  const names = codes.map(() => program.variable());
  return `(${names.map((name, i) => `${name} = ${codes[i]}`)}, ${invoke(...names)})`;
}

/** Three-valued AND or OR: `decisive` is the value that settles it. */
function connectiveCode(program: Program, terms: readonly Code[], decisive: boolean): Code {
  const [term, sawNull] = [program.variable(), program.variable()];
  const tests = terms.map((code) => `((${term} = ${code}) === null && (${sawNull} = true), ${term} === ${decisive})`);
  return `(${sawNull} = false, ${tests.join(' || ')} ? ${decisive} : ${sawNull} ? null : ${!decisive})`;
}

/** For a constant, or a parameter that may have been widened to the type that it is compared as. */
function givenValue(catalog: Catalog, item: Expr): ((params: Row, env?: Env) => Value) | undefined {
  if (item.kind === 'const') return () => item.value;
  const source = item.kind === 'cast' && !item.explicit ? item.args[0] : item;
  if (source.kind !== 'param') return undefined;
  const convert = item.kind === 'cast' ? castFunction(catalog, item) : undefined;
  return (params, env) => {
    const value = params[source.index] ?? null;
    return convert && value !== null ? convert(value, must(env)) : value;
  };
}

function inCode(program: Program, value: Expr, list: readonly Expr[]): Code {
  const name = program.variable();
  const assign = `${name} = ${expressionCode(program, value)}`;
  const members = list.length > SHORT_LIST ? list.map((item) => givenValue(program.catalog, item)) : undefined;
  if (!members?.every((member) => member !== undefined)) {
    const tests = list.map((item) =>
      strictly(program, [item], (other) => comparisonCode(program, value.type, '=', name, other)),
    );
    return `((${assign}) === null ? null : ${connectiveCode(program, tests, true)})`;
  }
  const { identity } = orderOf(program.catalog.type(value.type));
  const toSet = (params: Row, env?: Env) =>
    new Set(
      members.map((read) => {
        const member = read(params, env);
        return identity && member !== null ? identity(member) : member;
      }),
    );
  const set = list.some(({ kind }) => kind !== 'const')
    ? program.hoist(`${program.ref(toSet)}(frame.params, env)`)
    : program.ref(toSet([]));
  return `((${assign}) === null ? null : ${set}.has(${program.identity(value.type, name)}) || (${set}.has(null) ? null : false))`;
}

export function expressionCode(program: Program, expr: Expr): Code {
  if (!('args' in expr)) return stepCode(program, expr);
  if (program.isInKernel && isSameForAllRows(program.catalog, expr)) {
    // Only once a row needs it, since it may fail.
    const kept = `${program.hoist('[undefined]')}[0]`;
    return `(${kept} !== undefined ? ${kept} : ${kept} = ${stepCode(program, expr)})`;
  }
  const code = perWord(program, expr, () => scaledCode(program, expr, expressionCode) ?? stepCode(program, expr));
  return searchedFirst(program, expr, code);
}

function stepCode(program: Program, expr: Expr): Code {
  const code = (part: Expr) => expressionCode(program, part);
  switch (expr.kind) {
    case 'column':
      return program.column(expr.id);
    case 'const':
      return program.constant(expr.value);
    case 'param':
      return program.hoist(`frame.params[${expr.index}]`);
    case 'call':
      return callCode(program, expr);
    case 'cast': {
      const convert = castFunction(program.catalog, expr);
      if (!convert) return code(expr.args[0]);
      const cast = strictly(program, expr.args, (value) => `${program.ref(convert)}(${value}, env)`);
      const isPacked = ({ type }: Expr) => program.catalog.type(type).storage === 'packed';
      return isPacked(expr) || isPacked(expr.args[0]) ? slowCall(program, cast) : cast;
    }
    case 'compare':
      return strictly(program, expr.args, (left, right) =>
        comparisonCode(program, expr.args[0].type, expr.op, left, right),
      );
    case 'in':
      return inCode(program, must(expr.args[0]), expr.args.slice(1));
    case 'and':
    case 'or':
      return connectiveCode(program, expr.args.map(code), expr.kind === 'or');
    case 'not':
      return strictly(program, expr.args, (value) => `(!${value})`);
    case 'isNull':
      return `(${code(expr.args[0])} === null)`;
    case 'coalesce':
      return `(${expr.args.map(code).join(' ?? ')})`;
    case 'greatest':
    case 'least': {
      const [best, next] = [program.variable(), program.variable()];
      const wins = comparisonCode(program, expr.type, expr.kind === 'greatest' ? '>' : '<', next, best);
      const steps = expr.args.map(
        (arg) => `(${next} = ${code(arg)}) !== null && (${best} === null || ${wins}) && (${best} = ${next})`,
      );
      return `(${best} = null, ${steps}, ${best})`;
    }
    case 'case':
      return `(${expr.args.map((arg, i) => code(arg) + (i === expr.args.length - 1 ? '' : i % 2 === 0 ? ' ? ' : ' : ')).join('')})`;
    case 'let': {
      const name = program.variable();
      const value = code(expr.args[0]);
      program.bind(expr.column, name);
      return `(${name} = ${value}, ${code(expr.args[1])})`;
    }
    case 'subquery':
      return subqueryCode(program, expr, expressionCode);
    default:
      return unreachable(expr);
  }
}

/** True when every conjunct is. NULL is falsy, so it needs no care here. */
export const conditionCode = (program: Program, conjuncts: readonly Expr[]): Code =>
  conjuncts.map((conjunct) => expressionCode(program, conjunct)).join(' && ') || 'true';

export const unitsCode = (program: Program, expr: Expr): Code => inUnits(program, expr, expressionCode);
