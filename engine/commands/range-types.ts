import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { allAs, as, stringsOf, syntaxError } from '../sql/ast.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { createObject } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { findHelper } from './helpers.ts';
import { newType } from './types.ts';

/** The others change nothing here: text has one collation, and subtype_diff only guides GiST indexes. */
const ATTRIBUTES = /^(subtype|multirange_type_name|collation|subtype_diff)$/;

defineDdl('CreateRangeStmt', 'CREATE TYPE', function* (statement, { typeName, params }) {
  const given = new Map(allAs(params, 'DefElem').map(({ defname = '', arg }) => [defname, arg]));
  for (const name of given.keys()) {
    if (name === 'canonical' || name === 'subtype_opclass') throw unsupported(`a range type's ${name}`);
    if (!ATTRIBUTES.test(name)) throw syntaxError(`type attribute "${name}" not recognized`);
  }
  const written = as(given.get('subtype'), 'TypeName');
  if (!written) throw syntaxError('type attribute "subtype" is required');
  const subtype = statement.catalog.type(resolveTypeName(statement, written).type);
  if (subtype.category === 'P')
    throw new SqlError(SqlState.datatypeMismatch, `range subtype cannot be ${subtype.displayName}`);
  if (!subtype.order) {
    throw new SqlError(
      SqlState.undefinedObject,
      `data type ${subtype.displayName} has no default operator class for access method "btree"`,
    );
  }
  const difference = as(given.get('subtype_diff'), 'TypeName');
  if (difference) findHelper(statement, difference.names, [subtype.oid, subtype.oid]);
  const names = stringsOf(typeName);
  const name = must(names.at(-1));
  const chosen = stringsOf(as(given.get('multirange_type_name'), 'TypeName')?.names);
  const derived = names.with(-1, name.includes('range') ? name.replace('range', 'multirange') : `${name}_multirange`);
  const range = yield* newType(statement, names);
  const multirange = yield* newType(statement, chosen.length > 0 ? chosen : derived);
  yield* createObject(statement, { ...range, kind: 'range', subtype: subtype.oid, multirange: multirange.oid });
  yield* createObject(statement, { ...multirange, kind: 'multirange', range: range.oid });
});
