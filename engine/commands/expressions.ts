// Puts expressions into the catalog, and keeps their text right when what they name is renamed.

import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Dependency } from '../../catalog/schema/definitions.ts';
import { columnsOf, definerOf, distinctDependencies, edgesOf } from '../../catalog/schema/dependencies.ts';
import { extensionNamed } from '../../catalog/schema/names.ts';
import { type CatalogObject, FIRST_USER_OID, type Oid, type Relation } from '../../catalog/schema/objects.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { any } from '../../catalog/types/pseudo.ts';
import { REG_TYPES } from '../../catalog/types/reg.ts';
import { extensionOfType } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { deparse } from '../algebra/deparse.ts';
import { type ColumnRef, constant, type Expr, mapArgs, ownVolatility, someExpr } from '../algebra/expression.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { isDomainCheck } from '../sql/domains.ts';
import { bindExpression } from '../sql/expression.ts';
import { parseStored } from '../sql/parse.ts';
import { Scope } from '../sql/scope.ts';
import { neutralEnv, scopeOverChange, scopeOverRow, scopeOverValue } from '../sql/stored-expression.ts';
import { replaceObject } from './catalog-changes.ts';

/** The users' objects that one step of an expression names. */
export function objectsUsedBy(env: Env, expr: Expr): Oid[] {
  const used = [extensionNamed(env, extensionOfType(expr.type))?.oid ?? definerOf(expr.type)];
  if (expr.kind === 'call') {
    const { routine, extension } = env.catalog.function(expr.fn);
    used.push(routine ?? env.catalog.named('extension', env.database, extension ?? '')?.oid ?? 0);
  }
  const namesObject = expr.kind === 'const' && REG_TYPES.some(({ oid }) => oid === expr.type);
  if (namesObject) used.push(Number(expr.value));
  return used.filter((oid) => oid >= FIRST_USER_OID);
}

function fieldUsedBy({ catalog }: Env, expr: Expr): Required<Dependency>[] {
  const [row, position] = expr.kind === 'call' && expr.fn === FORMS.field ? expr.args : [];
  const oid = row && (catalog.type(row.type).base?.oid ?? row.type);
  return oid && oid >= FIRST_USER_OID && position?.kind === 'const'
    ? [{ oid, column: Number(position.value) + 1 }]
    : [];
}

/** Gives each field that an expression selects its present name. */
function withFieldNames(env: Env, expr: Expr): Expr {
  const mapped = mapArgs(expr, (arg) => withFieldNames(env, arg));
  const [field] = fieldUsedBy(env, mapped);
  if (!field || mapped.kind !== 'call') return mapped;
  const { name } = must(columnsOf(must(env.catalog.find(field.oid)))[field.column - 1]);
  return { ...mapped, args: mapped.args.with(2, constant(any.oid, name)) };
}

export interface StoredExpression {
  readonly text: string;
  readonly dependsOn: Dependency[];
}

/** `rows` are the stored rows of `table` that the expression can see. */
export function storedForm(env: Env, expr: Expr, table?: Oid, ...rows: (readonly ColumnRef[])[]): StoredExpression {
  const used: Dependency[] = [];
  someExpr(expr, (part) => {
    const column =
      part.kind === 'column' ? Math.max(...rows.map((row) => row.findIndex(({ id }) => id === part.id))) : 0;
    if (column === 0 && part.kind === 'column' && rows.length === 1)
      throw new SqlError(SqlState.invalidColumnReference, `cannot use system column "${part.name}" here`);
    if (table && column > 0) used.push({ oid: table, column });
    else used.push(...fieldUsedBy(env, part), ...objectsUsedBy(env, part).map((oid) => ({ oid })));
    return false;
  });
  return { text: textOf(env, expr, rows.length > 1), dependsOn: distinctDependencies(used) };
}

function textOf(
  env: Env,
  expr: Expr,
  qualified: boolean,
  nameOf = (column: ColumnRef) => column.name,
  table?: string,
): string {
  return deparse(neutralEnv(env), expr, {
    range: (alias) => (qualified ? alias : (table ?? alias)),
    column(column) {
      const name = nameOf(column);
      if (name === 'VALUE' && column.qualifier === undefined) return name;
      return `${qualified ? `${column.qualifier}.` : ''}${quoteIdentifier(name ?? '')}`;
    },
  });
}

const isImmutable = (catalog: Catalog, expr: Expr): boolean =>
  !someExpr(expr, (part) => !isDomainCheck(part) && ownVolatility(catalog, part) !== 'immutable');

export function requireImmutable(catalog: Catalog, expr: Expr, message: string): void {
  if (!isImmutable(catalog, expr)) throw new SqlError(SqlState.invalidObjectDefinition, message);
}

type Context = 'alone' | 'row' | 'change' | 'value';

/** A copy of an object with each stored expression's text changed. */
function mapExpressions<T extends CatalogObject>(object: T, change: (text: string, context: Context) => string): T {
  const map = (text: string | undefined, context: Context) => text && change(text, context);
  const result: Record<string, unknown> = { ...(object as object) };
  if ('columns' in object) {
    result.columns = object.columns.map((column) => ({
      ...column,
      default: map(column.default, 'alone'),
      generated: map(column.generated, 'row'),
    }));
  }
  if (object.kind === 'table' || object.kind === 'view')
    result.triggers = object.triggers?.map((trigger) => ({ ...trigger, when: map(trigger.when, 'change') }));
  if (object.kind === 'table' || object.kind === 'domain') {
    const context = object.kind === 'table' ? 'row' : 'value';
    result.checks = object.checks.map((check) => ({ ...check, expression: change(check.expression, context) }));
  }
  if (object.kind === 'table') {
    result.indexes = object.indexes.map((index) => ({
      ...index,
      predicate: map(index.predicate, 'row'),
      keys: index.keys.map((key) =>
        key.expression ? { ...key, expression: { ...key.expression, text: change(key.expression.text, 'row') } } : key,
      ),
    }));
    result.partitioning = object.partitioning && {
      ...object.partitioning,
      keys: object.partitioning.keys.map((key) => ({ ...key, expression: map(key.expression, 'row') })),
    };
  } else if (object.kind === 'domain') result.default = map(object.default, 'alone');
  else if (object.kind === 'routine')
    result.parameters = object.parameters.map((parameter) => ({
      ...parameter,
      default: map(parameter.default, 'alone'),
    }));
  return result as T;
}

function scopeFor(
  binder: Binder,
  object: CatalogObject,
  context: Context,
): { scope: Scope; rows: (readonly ColumnRef[])[] } {
  if (context === 'alone') return { scope: new Scope(binder), rows: [] };
  if (object.kind === 'domain') return { scope: scopeOverValue(binder, object).scope, rows: [] };
  if (context === 'change') return scopeOverChange(binder, object as Relation);
  const { scope, row } = scopeOverRow(binder, object as Relation, 'a stored expression');
  return { scope, rows: [row] };
}

/** Runs a renaming of `renamed`, and then words again each expression that names it or something in it. */
export function* keepingExpressions(statement: Statement, renamed: Oid, rename: () => Task<void>): Task<void> {
  const before = statement.catalog;
  yield* rename();
  const names = (oid: Oid) => oid === renamed || before.find(oid)?.parent === renamed;
  for (const old of before.objects.values()) {
    if (old.oid !== renamed && !edgesOf(old).some(({ on }) => on.oid !== old.parent && names(on.oid))) continue;
    const object = must(statement.catalog.find(old.oid));
    let differs = false;
    const reworded = mapExpressions(object, (text, context) => {
      const { scope, rows } = scopeFor(new Binder(neutralEnv(statement, before)), old, context);
      const nameOf = (column: ColumnRef) => {
        const number = Math.max(...rows.map((row) => row.findIndex(({ id }) => id === column.id)));
        return columnsOf(object)[number - 1]?.name ?? column.name;
      };
      const now = textOf(
        statement,
        withFieldNames(statement, bindExpression(scope, parseStored(text))),
        context === 'change',
        nameOf,
        object.name,
      );
      differs ||= now !== text;
      return now;
    });
    if (differs) yield* replaceObject(statement, reworded);
  }
}
