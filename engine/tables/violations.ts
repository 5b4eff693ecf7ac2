// The errors for broken constraints, in PostgreSQL's words.

import type { Env } from '../../catalog/env.ts';
import { type ErrorFields, SqlError, SqlState } from '../../catalog/errors.ts';
import {
  columnAt,
  type ForeignKey,
  type Index,
  keyColumns,
  liveColumns,
  type Table,
} from '../../catalog/schema/objects.ts';
import { isUnderPolicies } from '../../catalog/schema/policies.ts';
import { hasPrivilege } from '../../catalog/schema/privileges.ts';
import type { Row } from '../../catalog/types/type.ts';
import { TableLayout } from './layout.ts';

const mayShow = (env: Env, table: Table, columns: readonly number[]): boolean =>
  !hidesRows(env, table) && columns.every((number) => hasPrivilege(env, table, 'SELECT', table.columns[number - 1]));

/** A partition may have been written through a table above it. */
const hidesRows = (env: Env, table: Table): boolean =>
  isUnderPolicies(env, table) ||
  (!!table.partitionOf && hidesRows(env, env.catalog.get(table.partitionOf.table, 'table')));

function valuesText(env: Env, table: Table, columns: readonly number[], row: Row): string {
  if (!mayShow(env, table, columns)) return '(hidden)';
  const format = (number: number) => {
    const value = row[number] ?? null;
    return value === null ? 'null' : env.catalog.type(columnAt(table, number).type).format(value, env);
  };
  return `(${columns.map(format).join(', ')})`;
}

export const keyText = (env: Env, table: Table, columns: readonly number[], row: Row): string =>
  `Key (${columns.map((number) => columnAt(table, number).name).join(', ')})=${valuesText(env, table, columns, row)}`;

function violation(env: Env, table: Table, code: string, message: string, fields: ErrorFields): SqlError {
  return new SqlError(code, message, { schema: env.catalog.find(table.parent)?.name, table: table.name, ...fields });
}

const failedRows = new WeakMap<SqlError, Row>();

/** The stored row that an error is about, so that COPY can name its line. */
export const rowThatFailed = (error: SqlError): Row | undefined => failedRows.get(error);

function aboutRow(row: Row, error: SqlError): SqlError {
  failedRows.set(error, row);
  return error;
}

function failingRow(env: Env, table: Table, row: Row): string {
  const columns = liveColumns(table).map(({ number }) => number);
  return `Failing row contains ${valuesText(env, table, columns, row)}.`;
}

export function notNullViolation(env: Env, table: Table, column: string, row: Row): SqlError {
  const message = `null value in column "${column}" of relation "${table.name}" violates not-null constraint`;
  return aboutRow(
    row,
    violation(env, table, SqlState.notNullViolation, message, { column, detail: failingRow(env, table, row) }),
  );
}

export function checkViolation(env: Env, table: Table, constraint: string, row: Row): SqlError {
  const message = `new row for relation "${table.name}" violates check constraint "${constraint}"`;
  return aboutRow(
    row,
    violation(env, table, SqlState.checkViolation, message, { constraint, detail: failingRow(env, table, row) }),
  );
}

export function partitionViolation(env: Env, table: Table, row: Row): SqlError {
  const message = `new row for relation "${table.name}" violates partition constraint`;
  return aboutRow(
    row,
    violation(env, table, SqlState.checkViolation, message, { detail: failingRow(env, table, row) }),
  );
}

export function uniqueViolation(env: Env, table: Table, index: Index, row: Row): SqlError {
  const message = `duplicate key value violates unique constraint "${index.name}"`;
  const names = index.keys.map(({ column, expression }) => expression?.text ?? columnAt(table, column).name);
  const values = TableLayout.of(env.catalog, table)
    .keyValuesOf(index, row)
    .map((value, i) => {
      const { column = 0, expression } = index.keys[i] ?? {};
      return value === null
        ? 'null'
        : env.catalog.type(expression?.type ?? columnAt(table, column).type).format(value, env);
    });
  const detail = `Key (${names.join(', ')})=(${mayShow(env, table, keyColumns(index)) ? values.join(', ') : 'hidden'}) already exists.`;
  return aboutRow(row, violation(env, table, SqlState.uniqueViolation, message, { constraint: index.name, detail }));
}

export function missingParent(env: Env, table: Table, key: ForeignKey, detail: string): SqlError {
  const message = `insert or update on table "${table.name}" violates foreign key constraint "${key.name}"`;
  return violation(env, table, SqlState.foreignKeyViolation, message, { constraint: key.name, detail });
}

export function stillReferenced(env: Env, parent: Table, child: Table, key: ForeignKey, row: Row): SqlError {
  const message = `update or delete on table "${parent.name}" violates foreign key constraint "${key.name}" on table "${child.name}"`;
  return violation(env, child, SqlState.foreignKeyViolation, message, {
    constraint: key.name,
    detail: `${keyText(env, parent, key.referenced.columns, row)} is still referenced from table "${child.name}".`,
  });
}

export const concurrentUpdate = (): SqlError =>
  new SqlError(SqlState.serializationFailure, 'could not serialize access due to concurrent update');
