import { SqlError, SqlState } from '../../catalog/errors.ts';
import { isTrigramClass } from '../../catalog/inverted/operator-classes.ts';
import type { Dependency } from '../../catalog/schema/definitions.ts';
import { columnAt, type IndexKey, type Table } from '../../catalog/schema/objects.ts';
import { builtinTypeNamed } from '../../catalog/types/type.ts';
import type { Statement } from '../session/statement.ts';
import { needsNoConversion } from './helpers.ts';

const FAMILIES = ['array', 'enum', 'range', 'multirange', 'network', 'record_image'];

/** Gives the extension that the key's class comes from, if it does. */
export function checkOperatorClass(
  { catalog, database }: Statement,
  table: Table,
  { column, expression, operatorClass }: IndexKey,
  method: string,
): Dependency[] {
  const declared = catalog.type((expression ?? columnAt(table, column)).type);
  const type = declared.base ?? declared;
  const missing = (what: string) => new SqlError(SqlState.undefinedObject, `${what} for access method "${method}"`);
  const from = (name: string, otherwise: string) => {
    const extension = catalog.named('extension', database, name);
    if (!extension) throw missing(otherwise);
    return [{ oid: extension.oid }];
  };
  if (operatorClass === undefined) {
    if (method === 'gist' && type.order && !type.subtype && !type.range && !/^(ts|hstore)/.test(type.name))
      return from('btree_gist', `data type ${type.displayName} has no default operator class`);
    if (type.name === 'hstore') return [];
    if (method !== 'gin' || type.element || type.name === 'jsonb' || type.name === 'tsvector') return [];
    const lacking = `data type ${type.displayName} has no default operator class`;
    if (!type.order) throw missing(lacking);
    return from('btree_gin', lacking);
  }
  const unknown = `operator class "${operatorClass}" does not exist`;
  const accepting = (...names: string[]) => {
    if (names.includes(type.name)) return;
    const message = `operator class "${operatorClass}" does not accept data type ${type.displayName}`;
    throw new SqlError(SqlState.datatypeMismatch, message);
  };
  if (isTrigramClass(operatorClass)) {
    if (!operatorClass.startsWith(method)) throw missing(unknown);
    const used = from('pg_trgm', unknown);
    accepting('text', 'varchar');
    return used;
  }
  const [, family = ''] =
    /^(.*?)(_pattern|_path|_minmax|_minmax_multi|_bloom|_inclusion)?_ops$/.exec(operatorClass) ?? [];
  if (!builtinTypeNamed(family) && !FAMILIES.includes(family)) throw missing(unknown);
  const own = builtinTypeNamed(family);
  if (own && !(type.category === 'S' && own.category === 'S') && !needsNoConversion({ catalog }, type.oid, own.oid))
    accepting(family);
  return [];
}
