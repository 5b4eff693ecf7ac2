// Writes the PostgreSQL statement for a query. The remote server's collations are not Skerry's, so text is ordered
// as "C" there. Equality is left alone wherever it is byte equality, so that the server's indexes still serve it.
import type { ForeignColumn } from '../../../catalog/schema/foreign.ts';
import { quoteIdentifier, quoteLiteral } from '../../../catalog/schema/quote.ts';
import type { TypeId, Value } from '../../../catalog/types/type.ts';
import type { ArgTerm, From, SourceQuery, SourceTable, Term } from '../query.ts';
import { isText, NEUTRAL, TYPE } from '../types.ts';

const typeName = (type: TypeId): string => quoteIdentifier(NEUTRAL.catalog.type(type).name);
const textOf = (value: NonNullable<Value>, type: TypeId): string => NEUTRAL.catalog.type(type).format(value, NEUTRAL);
const hasCollation = (type: TypeId): boolean => isText(type) || type === TYPE.bpchar;

/** Takes its type from where it stands. */
export const untypedLiteral = (value: Value, type: TypeId): string =>
  value === null ? 'NULL' : quoteLiteral(textOf(value, type));

export const tableName = ({ schema = 'public', name }: Pick<SourceTable, 'schema' | 'name'>): string =>
  `${quoteIdentifier(schema)}.${quoteIdentifier(name)}`;

export function columnSql(alias: string, column: ForeignColumn): string {
  const name = `${alias}.${quoteIdentifier(column.remoteName ?? '')}`;
  if (column.compares !== 'until cast') return name;
  return `(${name}::${typeName(column.type)}${hasCollation(column.type) ? ' COLLATE "C"' : ''})`;
}

export function postgresStatement(query: SourceQuery, args: readonly Value[], show?: (arg: ArgTerm) => string): string {
  const inByteOrder = (term: Term): string =>
    !hasCollation(term.type) || term.op === 'arg' || (term.op === 'column' && term.column.compares !== 'equality')
      ? value(term)
      : `(${value(term)} COLLATE "C")`;

  function keys(list: ArgTerm): string {
    if (show) return show(list);
    const items = (args[list.index] as NonNullable<Value>[]).map((key) => textOf(key, list.type));
    return `${quoteLiteral(`{${items.map((item) => `"${item.replace(/["\\]/g, '\\$&')}"`)}}`)}::${typeName(list.type)}[]`;
  }

  function value(term: Term): string {
    if (term.op === 'column') return columnSql(`t${term.table}`, term.column);
    if (term.op === 'arg')
      return show?.(term) ?? `${untypedLiteral(args[term.index] ?? null, term.type)}::${typeName(term.type)}`;
    if (term.op === 'identity') return `t${term.table}.tableoid || ' ' || t${term.table}.ctid`;
    if (term.op === 'source') throw new Error('only a glob has a _source');
    const [first, second] = term.args as [Term, Term];
    const all = (each = value) => term.args.map((arg) => each(arg));
    switch (term.op) {
      case '=':
      case '<>': {
        // Two columns with different collations of their own have none to be compared by.
        const [a, b] = [first, second].map((side) => (side.op === 'column' ? side.column.remoteCollation : side.op));
        const agree = a === b ? first.op === 'column' : [a, b].some((name) => name === undefined || name === 'arg');
        return `(${value(first)} ${term.op} ${value(second)}${agree || !hasCollation(first.type) ? '' : ' COLLATE "C"'})`;
      }
      case '<':
      case '<=':
      case '>':
      case '>=':
        return `(${all(inByteOrder).join(` ${term.op} `)})`;
      case 'not':
        return `(NOT ${value(first)})`;
      case 'isNull':
        return `(${value(first)} IS NULL)`;
      case 'in':
        return `(${value(first)} IN (${all().slice(1).join(', ')}))`;
      case 'keys':
        return `(${value(first)} = ANY (${keys(second as ArgTerm)}))`;
      case 'case': {
        const keyword = (i: number) => (i === term.args.length - 1 ? 'ELSE' : i % 2 === 0 ? 'WHEN' : 'THEN');
        return `CASE ${all(inByteOrder)
          .map((part, i) => `${keyword(i)} ${part}`)
          .join(' ')} END`;
      }
      case 'cast':
        return `${value(first)}::${typeName(term.type)}`;
      case 'like':
        return `(${all().join(' LIKE ')})`;
      case 'ilike':
        return `(${all(inByteOrder).join(' ILIKE ')})`;
      case 'truncate':
        return `date_trunc(${quoteLiteral(term.unit)}, ${value(first)})`;
      case 'count':
        return `count(${all().join() || '*'})`;
      case 'sum':
      case 'min':
      case 'max':
      case 'coalesce':
      case 'lower':
      case 'upper':
      case 'length':
        return `${term.op}(${all(inByteOrder).join(', ')})`;
      default:
        return `(${all().join(` ${term.op.toUpperCase()} `)})`;
    }
  }

  const where = query.where.map(value);
  const table = (part: SourceTable) => `${tableName(part)} t${part.id}`;
  function from(part: From): string {
    if (!('join' in part)) return table(part);
    const [left, on] = [from(part.left), part.on.map(value).join(' AND ') || 'true'];
    if (part.join === 'inner' || part.join === 'left')
      return `${left} ${part.join === 'left' ? 'LEFT ' : ''}JOIN ${table(part.right)} ON ${on}`;
    where.push(`${part.join === 'anti' ? 'NOT ' : ''}EXISTS (SELECT FROM ${table(part.right)} WHERE ${on})`);
    return left;
  }
  const order = query.order.map(
    ({ term, descending, nullsFirst }) =>
      `${inByteOrder(term)}${descending ? ' DESC' : ''}${nullsFirst === descending ? '' : ` NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`}`,
  );
  return [
    `SELECT ${query.select.map(value).join(', ') || 'NULL'} FROM ${from(query.from)}`,
    where.length > 0 && `WHERE ${where.join(' AND ')}`,
    query.groups && `GROUP BY ${Array.from({ length: query.groups }, (_, i) => i + 1).join(', ')}`,
    order.length > 0 && `ORDER BY ${order.join(', ')}`,
    query.limit !== undefined && `LIMIT ${query.limit}`,
    query.select.some(({ op }) => op === 'identity') && 'FOR UPDATE',
  ]
    .filter(Boolean)
    .join(' ');
}
