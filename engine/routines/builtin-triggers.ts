// The trigger functions that come with PostgreSQL.
import { isDeepStrictEqual } from 'node:util';
import type { Env } from '../../catalog/env.ts';
import { invalidParameter, SqlError, SqlState } from '../../catalog/errors.ts';
import { vectorOfDocuments } from '../../catalog/functions/text-search.ts';
import type { Trigger } from '../../catalog/schema/definitions.ts';
import { findColumn, type Oid } from '../../catalog/schema/objects.ts';
import { regconfig } from '../../catalog/types/reg.ts';
import { tsvector } from '../../catalog/types/tsvector.ts';
import type { Row, SqlType } from '../../catalog/types/type.ts';
import type { Firing, Triggered } from './triggers.ts';

interface BuiltinTrigger {
  readonly name: string;
  /** Gives the whole stored row to go on with, or null. */
  run(env: Env, relation: Triggered, trigger: Trigger, firing: Firing): Row | null;
}

const misfired = (name: string, when: string) =>
  new SqlError(SqlState.triggerProtocolViolated, `${name}: must be called before each row is ${when}`);

const unlessRedundant: BuiltinTrigger = {
  name: 'suppress_redundant_updates_trigger',
  run(_, __, { timing }, { old, now }) {
    if (timing !== 'before' || !old || !now) throw misfired(this.name, 'updated');
    return isDeepStrictEqual(old, now) ? null : now;
  },
};

/** Its arguments are the vector's column, the configuration or a column that holds it, and the columns of text. */
const vectorKeeper = (name: string, fromColumn: boolean): BuiltinTrigger => ({
  name,
  run(env, relation, { timing, args: [target = '', configured = '', ...sources] }, { old, now }) {
    if (timing !== 'before' || !now) throw misfired(name, 'inserted or updated');
    if (sources.length === 0)
      throw invalidParameter(`${name}: arguments must be a tsvector column, a configuration and text columns`);
    const numberOf = (column: string, fits: (type: SqlType) => boolean) => {
      const found = findColumn(relation, column);
      if (!found) throw new SqlError(SqlState.undefinedColumn, `column "${column}" does not exist`);
      if (!fits(env.catalog.type(found.type)))
        throw new SqlError(SqlState.datatypeMismatch, `column "${column}" is of the wrong type`);
      return found.number;
    };
    const vector = numberOf(target, (type) => type === tsvector);
    const texts = sources.map((column) => numberOf(column, ({ category }) => category === 'S'));
    if (!fromColumn && !configured.includes('.'))
      throw invalidParameter(`text search configuration name "${configured}" must be schema-qualified`);
    const configuration = fromColumn
      ? now[numberOf(configured, (type) => type === regconfig)]
      : regconfig.parse(configured, env);
    if (typeof configuration !== 'number')
      throw new SqlError(SqlState.nullValueNotAllowed, `configuration column "${configured}" must not be null`);
    // An update that sets only the vector keeps what it set.
    if (old && texts.every((number) => old[number] === now[number]) && !isDeepStrictEqual(old[vector], now[vector]))
      return now;
    const document = texts.flatMap((number) => (now[number] as string | null) ?? []).join('\n');
    return now.with(vector, vectorOfDocuments(configuration, [document]));
  },
});

/** Their OIDs lie below those of the other built-in functions. */
export const BUILTIN_TRIGGERS: ReadonlyMap<Oid, BuiltinTrigger> = new Map([
  [1291, unlessRedundant],
  [1292, vectorKeeper('tsvector_update_trigger', false)],
  [1293, vectorKeeper('tsvector_update_trigger_column', true)],
]);

export function builtinTriggerNamed(names: readonly string[]): Oid | undefined {
  const [called, schema = 'pg_catalog'] = names.toReversed();
  return [...BUILTIN_TRIGGERS].find(([, { name }]) => name === called && schema === 'pg_catalog')?.[0];
}
