// CREATE SEQUENCE and ALTER SEQUENCE.

import type { DefElem } from 'libpg-query';
import { invalidParameter, must, SqlError, SqlState } from '../../catalog/errors.ts';
import { findInSchemas } from '../../catalog/schema/names.ts';
import { findColumn, type Oid } from '../../catalog/schema/objects.ts';
import { hasRightsOf } from '../../catalog/schema/privileges.ts';
import type { Sequence } from '../../catalog/schema/sequence.ts';
import { bool } from '../../catalog/types/boolean.ts';
import type { Exact } from '../../catalog/types/exact.ts';
import { int2, int4, int8 } from '../../catalog/types/integer.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { positionOf, requireSequence } from '../sequences/values.ts';
import type { Statement } from '../session/statement.ts';
import {
  type Ast,
  allAs,
  as,
  itemsOf,
  literalText,
  nameOfRange,
  qualifiedName,
  stringsOf,
  syntaxError,
} from '../sql/ast.ts';
import { requireRelation } from '../sql/ranges.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { createObject, dependOn, newOid, replaceObject } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { checkWithin, restartSequence } from './restart-sequence.ts';
import { schemaForRelation } from './temporary.ts';

const LIMITS = new Map<TypeId, readonly [Exact, Exact]>([
  [int2.oid, [-(2 ** 15), 2 ** 15 - 1]],
  [int4.oid, [-(2 ** 31), 2 ** 31 - 1]],
  [int8.oid, [-(2n ** 63n), 2n ** 63n - 1n]],
]);

const COLUMNS = Object.entries({ last_value: int8, log_cnt: int8, is_called: bool }).map(([name, type], i) => ({
  number: i + 1,
  name,
  type: type.oid,
  typmod: -1,
  notNull: true,
}));

type Options = ReadonlyMap<string, DefElem>;
export type Parameters = Pick<Sequence, 'type' | 'increment' | 'min' | 'max' | 'start' | 'cache' | 'cycle'>;

function optionsByName(nodes: readonly Ast[] | undefined): Options {
  const options = new Map<string, DefElem>();
  for (const option of allAs(nodes, 'DefElem')) {
    if (options.has(must(option.defname))) throw syntaxError('conflicting or redundant options', option.location);
    options.set(must(option.defname), option);
  }
  return options;
}

function numberIn(statement: Statement, option: DefElem | undefined): Exact | undefined {
  return option?.arg && int8.parse(must(literalText(option.arg)), statement);
}

function parametersOf(statement: Statement, options: Options, old?: Parameters, columnType?: TypeId): Parameters {
  const number = (name: string) => numberIn(statement, options.get(name));
  const typeName = as(options.get('as')?.arg, 'TypeName');
  const type = typeName ? resolveTypeName(statement, typeName).type : (columnType ?? old?.type ?? int8.oid);
  const limits = LIMITS.get(type);
  if (!limits)
    throw invalidParameter(`${columnType ? 'identity column' : 'sequence'} type must be smallint, integer, or bigint`);
  const increment = number('increment') ?? old?.increment ?? 1;
  if (increment === 0) throw invalidParameter('INCREMENT must not be zero');

  const bound = (option: string, side: 0 | 1, previous: Exact | undefined, usual: Exact): Exact => {
    // A bound that was the old type's own follows the type.
    const kept = old && previous === LIMITS.get(old.type)?.[side] ? limits[side] : previous;
    const value = number(option) ?? (options.has(option) ? undefined : kept) ?? usual;
    if (value >= limits[0] && value <= limits[1]) return value;
    const { displayName } = statement.catalog.type(type);
    throw invalidParameter(`${option.toUpperCase()} (${value}) is out of range for sequence data type ${displayName}`);
  };
  const max = bound('maxvalue', 1, old?.max, increment > 0 ? limits[1] : -1);
  const min = bound('minvalue', 0, old?.min, increment > 0 ? 1 : limits[0]);
  if (min >= max) throw invalidParameter(`MINVALUE (${min}) must be less than MAXVALUE (${max})`);
  const start = number('start') ?? old?.start ?? (increment > 0 ? min : max);
  checkWithin({ min, max }, 'START', start);
  const cache = number('cache') ?? old?.cache ?? 1;
  if (cache <= 0) throw invalidParameter(`CACHE (${cache}) must be greater than zero`);
  const cycle = options.has('cycle') ? literalText(options.get('cycle')?.arg) === 'true' : (old?.cycle ?? false);
  return { type, increment, min, max, start, cache, cycle };
}

function* ownerOf(statement: Statement, option: DefElem, schema: Oid): Task<Sequence['ownedBy']> {
  const names = stringsOf(itemsOf(option.arg));
  if (names.length === 1) {
    if (names[0] === 'none') return undefined;
    throw new SqlError(SqlState.syntaxError, 'invalid OWNED BY option', {
      hint: 'Specify OWNED BY table.column or OWNED BY NONE.',
    });
  }
  const table = requireRelation(statement, qualifiedName(names.slice(0, -1)));
  if (table.kind === 'sequence')
    throw new SqlError(SqlState.wrongObjectType, `sequence cannot be owned by relation "${table.name}"`);
  if (!hasRightsOf(statement, table.owner))
    throw new SqlError(SqlState.objectNotInPrerequisiteState, 'sequence must have same owner as table it is linked to');
  if (table.parent !== schema)
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      'sequence must be in same schema as table it is linked to',
    );
  const column = findColumn(table, must(names.at(-1)));
  if (!column)
    throw new SqlError(SqlState.undefinedColumn, `column "${names.at(-1)}" of relation "${table.name}" does not exist`);
  yield* dependOn(statement, table.oid);
  return { table: table.oid, column: column.number };
}

export interface NewSequence extends Pick<Sequence, 'name' | 'parent' | 'ownedBy'> {
  /** That of the serial or identity column that it is for. */
  readonly type?: TypeId;
  readonly options?: readonly Ast[];
}

export function* createSequence(statement: Statement, { name, parent, ...wanted }: NewSequence): Task<Sequence> {
  const options = optionsByName(wanted.options);
  const parameters = parametersOf(statement, options, undefined, wanted.type);
  const first = numberIn(statement, options.get('restart')) ?? parameters.start;
  checkWithin(parameters, 'RESTART', first);
  const owner = options.get('owned_by');
  const oid = yield* newOid(statement);
  const sequence: Sequence = {
    kind: 'sequence',
    oid,
    name,
    parent,
    owner: statement.user,
    ...parameters,
    counter: oid,
    origin: { last: first, called: false },
    ownedBy: owner ? yield* ownerOf(statement, owner, parent) : wanted.ownedBy,
    columns: COLUMNS,
  };
  yield* createObject(statement, sequence);
  return sequence;
}

/** `type` is the new type of the column that it is for. */
export function* alterSequence(
  statement: Statement,
  old: Sequence,
  written: readonly Ast[] | undefined,
  type?: TypeId,
): Task<void> {
  const options = optionsByName(written);
  const owner = options.get('owned_by');
  if (owner && old.ownedBy?.identity)
    throw new SqlError(SqlState.featureNotSupported, 'cannot change ownership of identity sequence');
  const sequence = {
    ...old,
    ...parametersOf(statement, options, old, type),
    ownedBy: owner ? yield* ownerOf(statement, owner, old.parent) : old.ownedBy,
  };
  if (options.has('restart'))
    return yield* restartSequence(statement, sequence, numberIn(statement, options.get('restart')));
  checkWithin(sequence, 'RESTART', (yield* positionOf(statement, old)).last);
  yield* replaceObject(statement, sequence);
}

defineDdl('CreateSeqStmt', 'CREATE SEQUENCE', function* (statement, { sequence, options, if_not_exists }) {
  const range = must(sequence);
  const { name } = nameOfRange(range);
  const parent = (yield* schemaForRelation(statement, range)).oid;
  if (if_not_exists && statement.catalog.named('relation', parent, name))
    return statement.notice(`relation "${name}" already exists, skipping`, { code: SqlState.duplicateTable });
  yield* createSequence(statement, { name, parent, options });
});

defineDdl('AlterSeqStmt', 'ALTER SEQUENCE', function* (statement, { sequence, options, missing_ok }) {
  const name = nameOfRange(must(sequence));
  if (missing_ok && !findInSchemas(statement, 'relation', name))
    return statement.notice(`relation "${name.name}" does not exist, skipping`);
  yield* alterSequence(statement, requireSequence(statement, requireRelation(statement, name).oid), options);
});
