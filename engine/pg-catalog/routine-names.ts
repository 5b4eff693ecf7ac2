// How regproc, regprocedure, regoper and regoperator find and print names.

import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import { ownEntry } from '../../catalog/own-entry.ts';
import { BUILTIN_SCHEMAS } from '../../catalog/schema/builtins.ts';
import { inputTypes } from '../../catalog/schema/definitions.ts';
import { effectiveSearchPath, requireSchema } from '../../catalog/schema/names.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import {
  defineNaming,
  regcollation,
  regoper,
  regoperator,
  regproc,
  regprocedure,
  regtype,
} from '../../catalog/types/reg.ts';
import { nameParts, parseTypeName } from '../dictionary/object-names.ts';
import { BUILTIN_TRIGGERS } from '../routines/builtin-triggers.ts';
import { qualifiedName } from '../sql/ast.ts';
import { kept } from './define.ts';
import { allHere } from './inventory.ts';
import { builtinsByOid, IO_ROUTINES, ioRoutineArgs, ioRoutineOid } from './routine-ids.ts';
import { qualified } from './sql-text.ts';
import { COLLATIONS, PG_CATALOG } from './types.ts';

interface Named {
  readonly oid: Oid;
  readonly name: string;
  readonly parent: Oid;
  readonly args: readonly Oid[];
  readonly isOperator?: boolean;
}

const signatures = kept((env) => {
  const all: Named[] = [
    ...IO_ROUTINES.map((name) => ({ oid: ioRoutineOid(name), name, parent: PG_CATALOG, args: ioRoutineArgs(name) })),
    ...Array.from(BUILTIN_TRIGGERS, ([oid, { name }]) => ({ oid, name, parent: PG_CATALOG, args: [] })),
    ...Array.from(builtinsByOid(), ([oid, { name, schema, args, kind }]) => {
      const parent = BUILTIN_SCHEMAS[schema as keyof typeof BUILTIN_SCHEMAS] ?? PG_CATALOG;
      return { oid, name, parent, args, isOperator: kind === 'operator' };
    }),
    ...allHere(env, 'routine').map((routine) => ({ ...routine, args: inputTypes(routine) })),
  ];
  return { byOid: new Map(all.map((named) => [named.oid, named])), byName: groupBy(all, ({ name }) => name) };
});

/** Those that a name can mean: of each list of arguments, the first on the search path. */
function candidates(env: Env, name: string, schema?: string): Named[] {
  const path = schema === undefined ? effectiveSearchPath(env) : [requireSchema(env, schema).oid];
  const found = path.flatMap((parent) =>
    (signatures(env).byName.get(name) ?? []).filter((named) => named.parent === parent),
  );
  return found.filter(({ args }, i) => found.findIndex((other) => `${other.args}` === `${args}`) === i);
}

export function isRoutineVisible(env: Env, oid: Oid): boolean | null {
  const named = signatures(env).byOid.get(oid);
  return named ? candidates(env, named.name).includes(named) : null;
}

for (const type of [regproc, regprocedure, regoper, regoperator]) {
  const isOperator = type.name.startsWith('regoper');
  const withArgs = type === regprocedure || type === regoperator;
  const noun = isOperator ? 'operator' : 'function';
  defineNaming(type, {
    find(written, env) {
      const [, head = written, list] = (withArgs && /^([^(]*)\((.*)\)\s*$/s.exec(written)) || [];
      if (withArgs && list === undefined)
        throw new SqlError(SqlState.invalidTextRepresentation, 'expected a left parenthesis');
      const types =
        list?.match(/(?:"[^"]*"|\([^()]*\)|[^,])+/g)?.filter((text) => !/^\s*(none\s*)?$/i.test(text)) ?? [];
      const wanted = types.map((text) => parseTypeName(env, text).type);
      const { name, schema } = qualifiedName(nameParts(head));
      const [first, another] = candidates(env, name, schema).filter(
        ({ args }) => !withArgs || `${args}` === `${wanted}`,
      );
      if (another) throw new SqlError(SqlState.ambiguousFunction, `more than one ${noun} named "${written}"`);
      if (!first) throw new SqlError(SqlState.undefinedFunction, `${noun} "${written}" does not exist`);
      return first.oid;
    },
    describe(oid, env) {
      const named = signatures(env).byOid.get(oid);
      if (!named) return undefined;
      const visible = candidates(env, named.name);
      const isBare = visible.includes(named) && (withArgs || visible.length === 1);
      const name = isOperator ? named.name : isBare ? quoteIdentifier(named.name) : qualified(env, named);
      const args = [
        ...(isOperator && named.args.length === 1 ? ['NONE'] : []),
        ...named.args.map((arg) => regtype.format(arg, env)),
      ];
      return withArgs ? `${name}(${args})` : name;
    },
  });
}

defineNaming(regcollation, {
  find(written) {
    const oid = ownEntry(COLLATIONS, qualifiedName(nameParts(written)).name);
    if (!oid) throw new SqlError(SqlState.undefinedObject, `collation "${written}" for encoding "UTF8" does not exist`);
    return oid;
  },
  describe: (oid) =>
    Object.keys(COLLATIONS)
      .filter((name) => COLLATIONS[name] === oid)
      .map(quoteIdentifier)[0],
});
