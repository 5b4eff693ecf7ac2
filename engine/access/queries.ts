// Privileges in queries. They are checked as a statement is bound, and a binding serves one role under one version of
// the catalog, so running it costs nothing more.

import type { MergeWhenClause } from 'libpg-query';
import { must } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import type { Privilege } from '../../catalog/schema/access.ts';
import { findSchema } from '../../catalog/schema/names.ts';
import { type Column, findColumn, type Oid, type Relation } from '../../catalog/schema/objects.ts';
import {
  type Actor,
  actingAs,
  denied,
  deniedFor,
  hasOnAnyColumn,
  hasPrivilege,
  isSuperuser,
  requirePrivilege,
} from '../../catalog/schema/privileges.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import { text } from '../../catalog/types/text.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { type Ast, type AstKind, type AstOf, allAs, stringsOf } from '../sql/ast.ts';
import type { Binder } from '../sql/binder.ts';
import type { NamedColumn, Range } from '../sql/scope.ts';
import type { WriteTarget } from '../views/updatable.ts';

/** Every object in a tree of plain data. */
function objectsIn(tree: unknown): Set<Record<string, unknown>> {
  const found = new Set([tree as Record<string, unknown>]);
  for (const node of found)
    if (node.kind !== 'const')
      for (const child of Object.values(node)) if (typeof child === 'object' && child) found.add(child as typeof node);
  return found;
}

export const nodesOfKind = <K extends AstKind>(tree: unknown, kind: K): AstOf<K>[] =>
  allAs([...objectsIn(tree)] as Ast[], kind);

export function requireUsage(actor: Actor, schemaOid: Oid): void {
  const schema = actor.catalog.find(schemaOid);
  if (schema?.kind === 'schema' && !schema.name.startsWith('pg_temp_')) requirePrivilege(actor, schema, 'USAGE');
}

/** Inside a view, the view's owner. */
const readerOf = (binder: Binder): Actor => actingAs(binder.env, binder.viewOwner ?? binder.env.user);

/** Stands in for a column that may not be read, so that its value is not in the plan at all. */
const refusal = fn(
  'refused_column',
  [text],
  voidType,
  (message) => {
    throw denied(message);
  },
  { schema: 'skerry', volatility: 'volatile' },
);

/** The range with only the columns that the reader may select. */
export function readable<R extends Range>(binder: Binder, relation: Relation, range: R, reader = readerOf(binder)): R {
  if (hasPrivilege(reader, relation, 'SELECT')) return range;
  const args = [constant(text.oid, deniedFor(relation).message)];
  const guard = (column: NamedColumn): NamedColumn => {
    if (column.origin && hasPrivilege(reader, relation, 'SELECT', relation.columns[column.origin.column - 1]))
      return column;
    return { ...column, value: { kind: 'call', fn: refusal.id, type: column.value.type, args } };
  };
  binder.hasRefusals = true;
  return {
    ...range,
    columns: range.columns.map(guard),
    whole: range.whole?.map(guard),
    hidden: range.hidden?.map(guard),
  };
}

/** For a relation in FROM. */
export function checkRead(binder: Binder, relation: Relation): void {
  const reader = readerOf(binder);
  if (!hasOnAnyColumn(reader, relation, 'SELECT')) throw deniedFor(relation);
  binder.readers.set(relation.oid, reader.user);
}

/** A target whose columns are read and written with the present reader's rights. `named` is the relation that it stands for. */
export function guardedTarget(binder: Binder, named: Relation, target: WriteTarget): WriteTarget {
  const writer = readerOf(binder);
  return {
    ...target,
    open(alias, checked) {
      const opened = target.open(alias, checked);
      return { ...opened, range: readable(binder, named, opened.range, writer) };
    },
    authorize(privilege, numbers) {
      const written = target.columns.filter(({ number }) => numbers?.includes(number));
      const onEach = ({ name }: Column) => hasPrivilege(writer, named, privilege, findColumn(named, name));
      const allowed = numbers
        ? hasOnAnyColumn(writer, named, privilege) && written.every(onEach)
        : hasPrivilege(writer, named, privilege);
      if (!allowed) throw deniedFor(named);
      target.authorize?.(privilege, numbers);
    },
  };
}

/** Checks the right to set the columns of a SET list or an INSERT's list. Without a list they are the first `count`. */
export function checkAssigned(
  target: WriteTarget,
  privilege: Privilege,
  list: readonly Ast[] | undefined,
  count = 0,
): void {
  const names = list && allAs(list, 'ResTarget').map(({ name }) => name);
  const columns = target.columns.filter(({ name }, i) => (names ? names.includes(name) : i < count));
  target.authorize?.(
    privilege,
    columns.map(({ number }) => number),
  );
}

export function checkMerge(target: WriteTarget, clauses: readonly MergeWhenClause[]): void {
  target.authorize?.('SELECT', []);
  for (const { commandType, targetList, values = [] } of clauses) {
    if (commandType === 'CMD_DELETE') target.authorize?.('DELETE');
    else if (commandType !== 'CMD_NOTHING')
      checkAssigned(target, commandType === 'CMD_INSERT' ? 'INSERT' : 'UPDATE', targetList, values.length);
  }
}

/** What can be seen only once a statement is bound: the columns that it uses, the routines that it calls and the rows that it locks. */
export function checkBound(binder: Binder, ast: Ast, plan: Plan): void {
  const { env, catalog } = binder;
  if (isSuperuser(env) && !binder.hasRefusals) return;
  for (const part of objectsIn(plan) as Set<unknown> as Set<Plan | Expr>) {
    if (part.kind === 'lock') {
      const table = catalog.get(part.table, 'table');
      if (!hasOnAnyColumn(actingAs(env, binder.readers.get(table.oid) ?? env.user), table, 'UPDATE'))
        throw deniedFor(table);
    } else if (part.kind === 'call') {
      const [message] = part.args;
      if (part.fn === refusal.id && message?.kind === 'const') throw denied(String(message.value));
      const { routine } = catalog.function(part.fn);
      const called = routine ? catalog.get(routine, 'routine') : undefined;
      // An operator has no privileges of its own.
      const checked = called?.isOperator ? catalog.function(must(called.delegate)).routine : routine;
      if (checked) requirePrivilege(env, catalog.get(checked, 'routine'), 'EXECUTE');
    }
  }
  // A stored query names each function's schema, whether or not its author did.
  for (const { funcname } of nodesOfKind(ast, 'FuncCall').filter((call) => !('pin' in call))) {
    const schema = stringsOf(funcname).at(-2);
    if (schema !== undefined) requireUsage(env, findSchema(env, schema)?.oid ?? 0);
  }
}
