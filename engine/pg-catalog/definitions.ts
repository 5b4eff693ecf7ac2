// The SQL that would create an index, a constraint, a trigger or a partition again.

import type { Env } from '../../catalog/env.ts';
import type { PartitionBound, Partitioning, RangeBound, Trigger } from '../../catalog/schema/definitions.ts';
import type { CatalogObject, ForeignKey, Index, IndexKey, Relation, Table } from '../../catalog/schema/objects.ts';
import { quoteIdentifier, quoteLiteral } from '../../catalog/schema/quote.ts';
import { regclass, regproc } from '../../catalog/types/reg.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { Constraint } from './inventory.ts';
import { operatorClassName } from './operator-classes.ts';
import { columnNames, expressionText, optionsText, prettyText, qualified } from './sql-text.ts';

/** The words that are there, with spaces between. */
export const words = (...parts: unknown[]): string =>
  parts.filter((part) => typeof part === 'string' && part !== '').join(' ');

/** A function call may stand bare as a key, and any other expression needs parentheses. */
function keyExpression(env: Env, text: string, table: CatalogObject, pretty: boolean): string {
  const shown = expressionText(env, text, table, pretty);
  return /^[\w."]+\(.*\)$/s.test(shown) && !/^\S+\([^()]*\) /.test(shown) ? shown : `(${shown})`;
}

export const indexKeyText = (env: Env, table: Relation, { column, expression }: IndexKey, pretty: boolean): string =>
  expression ? keyExpression(env, expression.text, table, pretty) : columnNames(table, [column]);

const relationName = (env: Env, relation: CatalogObject, pretty: boolean): string =>
  pretty ? regclass.format(relation.oid, env) : qualified(env, relation);

const included = (table: Relation, { include }: Index) => include?.length && `INCLUDE (${columnNames(table, include)})`;

export function indexDefinition(env: Env, table: Relation, index: Index, pretty = false): string {
  const keys = index.keys.map((key) =>
    words(
      indexKeyText(env, table, key, pretty),
      key.operatorClass && operatorClassName(env, key.operatorClass),
      key.descending && 'DESC',
      key.nullsFirst !== key.descending && `NULLS ${key.nullsFirst ? 'FIRST' : 'LAST'}`,
    ),
  );
  return words(
    `CREATE ${index.unique ? 'UNIQUE ' : ''}INDEX ${quoteIdentifier(index.name)} ON`,
    table.kind === 'table' && table.partitioning && 'ONLY',
    `${relationName(env, table, pretty)} USING ${index.method ?? 'btree'} (${keys.join(', ')})`,
    included(table, index),
    index.nullsNotDistinct && 'NULLS NOT DISTINCT',
    Object.keys(index.options ?? {}).length > 0 && `WITH (${optionsText(index.options ?? {})})`,
    index.predicate && `WHERE ${expressionText(env, index.predicate, table, pretty)}`,
  );
}

function exclusionText(env: Env, table: Relation, index: Index, pretty: boolean): string {
  const keys = index.keys.map((key, i) => `${indexKeyText(env, table, key, pretty)} WITH ${index.excludes?.[i]}`);
  const where = index.predicate && `WHERE (${expressionText(env, index.predicate, table, pretty)})`;
  return words(`EXCLUDE USING ${index.method ?? 'btree'} (${keys.join(', ')})`, where);
}

function foreignKeyText(env: Env, table: Relation, key: ForeignKey): string {
  const parent = env.catalog.find(key.referenced.table) as Relation;
  return words(
    `FOREIGN KEY (${columnNames(table, key.columns)})`,
    `REFERENCES ${regclass.format(parent.oid, env)}(${columnNames(parent, key.referenced.columns)})`,
    key.matchFull && 'MATCH FULL',
    key.onUpdate !== 'no action' && `ON UPDATE ${key.onUpdate.toUpperCase()}`,
    key.onDelete !== 'no action' && `ON DELETE ${key.onDelete.toUpperCase()}`,
    key.deleteSets && `(${columnNames(table, key.deleteSets)})`,
  );
}

function constraintBody(env: Env, constraint: Constraint, pretty: boolean): string {
  const table = constraint.on as Relation;
  switch (constraint.type) {
    case 'c': {
      const { expression, noInherit } = constraint.check;
      return words(`CHECK (${expressionText(env, expression, table, pretty)})`, noInherit && 'NO INHERIT');
    }
    case 'f':
      return foreignKeyText(env, table, constraint.key);
    case 't':
      return 'TRIGGER';
    default: {
      const { index } = constraint;
      if (index.excludes) return exclusionText(env, table, index, pretty);
      const keys = `(${columnNames(
        table,
        index.keys.map(({ column }) => column),
      )})`;
      const kind = constraint.type === 'p' ? 'PRIMARY KEY' : 'UNIQUE';
      return words(kind, index.nullsNotDistinct && 'NULLS NOT DISTINCT', keys, included(table, index));
    }
  }
}

/**
 * An attached table's check is in its source's dialect, and SQLite's foreign keys are often broken. As NOT VALID, a dump
 * adds them after the rows and does not test those.
 */
export function isValidated(constraint: Constraint): boolean {
  const rule = constraint.type === 'c' ? constraint.check : constraint.type === 'f' ? constraint.key : undefined;
  return !rule || !(rule.notValid || constraint.on.kind === 'foreignTable');
}

export const constraintDefinition = (env: Env, constraint: Constraint, pretty = false): string =>
  words(
    constraintBody(env, constraint, pretty),
    constraint.deferrable && 'DEFERRABLE',
    constraint.initiallyDeferred && 'INITIALLY DEFERRED',
    !isValidated(constraint) && 'NOT VALID',
  );

export const TRIGGER_EVENTS = ['insert', 'delete', 'update', 'truncate'] as const;

export const triggerAction = (env: Env, { routine, args }: Trigger): string =>
  `EXECUTE FUNCTION ${regproc.format(routine, env)}(${args.map(quoteLiteral).join(', ')})`;

export function triggerDefinition(env: Env, table: Relation, trigger: Trigger, pretty = false): string {
  const { constraint, oldTable, newTable, when } = trigger;
  const events = TRIGGER_EVENTS.filter((event) => trigger.events.includes(event)).map((event) =>
    words(
      event.toUpperCase(),
      event === 'update' && trigger.columns.length > 0 && `OF ${columnNames(table, trigger.columns)}`,
    ),
  );
  return words(
    `CREATE ${constraint ? 'CONSTRAINT ' : ''}TRIGGER ${quoteIdentifier(trigger.name)} ${trigger.timing.toUpperCase()}`,
    `${events.join(' OR ')} ON ${relationName(env, table, pretty)}`,
    constraint &&
      `${constraint.deferrable ? '' : 'NOT '}DEFERRABLE INITIALLY ${constraint.initiallyDeferred ? 'DEFERRED' : 'IMMEDIATE'}`,
    (oldTable || newTable) && 'REFERENCING',
    oldTable && `OLD TABLE AS ${quoteIdentifier(oldTable)}`,
    newTable && `NEW TABLE AS ${quoteIdentifier(newTable)}`,
    `FOR EACH ${trigger.forEachRow ? 'ROW' : 'STATEMENT'}`,
    when && `WHEN (${pretty ? prettyText(when) : when})`,
    triggerAction(env, trigger),
  );
}

export function partitionKeyText(env: Env, table: Table, { strategy, keys }: Partitioning): string {
  const texts = keys.map(({ column, expression }) =>
    expression ? keyExpression(env, expression, table, false) : columnNames(table, [column]),
  );
  return `${strategy.toUpperCase()} (${texts.join(', ')})`;
}

export function partitionBoundText(env: Env, { keys }: Partitioning, bound: PartitionBound): string {
  const literal = (value: Value, position: number) => {
    const type = env.catalog.type(keys[position]?.type ?? 0);
    if (value === null) return 'NULL';
    if (typeof value === 'boolean') return `${value}`;
    const text = type.format(value, env);
    const isBare = (type.name === 'int4' && /^\d+$/.test(text)) || (type.name === 'numeric' && /^\d+\.\d+$/.test(text));
    return isBare ? text : quoteLiteral(text);
  };
  const range = (values: RangeBound) =>
    values.map((item, i) => (typeof item === 'string' ? item.toUpperCase() : literal(item.value, i))).join(', ');
  switch (bound.kind) {
    case 'list':
      return `FOR VALUES IN (${bound.values.map((value) => literal(value, 0)).join(', ')})`;
    case 'range':
      return `FOR VALUES FROM (${range(bound.from)}) TO (${range(bound.to)})`;
    case 'hash':
      return `FOR VALUES WITH (modulus ${bound.modulus}, remainder ${bound.remainder})`;
    default:
      return 'DEFAULT';
  }
}
