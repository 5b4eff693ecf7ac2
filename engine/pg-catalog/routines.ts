// pg_proc and its neighbours. Built-in functions and users' routines are described alike.

import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { SqlFunction } from '../../catalog/functions/function.ts';
import { BOOTSTRAP_ROLE, BUILTIN_SCHEMAS, type SystemRow } from '../../catalog/schema/builtins.ts';
import { inputTypes, type Parameter, type Routine } from '../../catalog/schema/definitions.ts';
import { extensionNamed } from '../../catalog/schema/names.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { arrayOf } from '../../catalog/types/array.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import { builtinTypes } from '../../catalog/types/type.ts';
import { vectorOf } from '../../catalog/types/vectors.ts';
import { aclArray, catalogRows, optionsArray, perObject } from './define.ts';
import { allHere } from './inventory.ts';
import { schemaOf } from './operator-classes.ts';
import { builtinsByOid, functionOid, IO_ROUTINES, ioRoutineArgs, ioRoutineOid } from './routine-ids.ts';
import { PG_CATALOG } from './types.ts';

export const LANGUAGES = { internal: 12, c: 13, sql: 14, plpgsql: 13_002 } as const;

export type Described = Omit<Routine, 'language'> & {
  readonly language: keyof typeof LANGUAGES;
  readonly prokind?: string;
};

function builtinParameters(definition: SqlFunction): Parameter[] {
  const { args, argNames, defaults = [], variadic } = definition;
  const inputs = args.map((type, i): Parameter => {
    const spreads = variadic && i === args.length - 1;
    const declared = (spreads && builtinTypes().get(type)?.arrayOid) || type;
    return {
      name: argNames?.[i],
      type: declared,
      mode: spreads ? 'variadic' : 'in',
      default: defaults[i - args.length + defaults.length],
    };
  });
  const outputs = ('columns' in definition && definition.columns) || [];
  return [...inputs, ...outputs.map(({ name, type }): Parameter => ({ name, type, mode: 'out' }))];
}

const asRoutine = perObject(
  (definition: SqlFunction): Omit<Described, 'oid'> => ({
    kind: 'routine',
    name: definition.name,
    parent: BUILTIN_SCHEMAS[definition.schema as keyof typeof BUILTIN_SCHEMAS] ?? PG_CATALOG,
    owner: BOOTSTRAP_ROLE,
    procedure: 'procedure' in definition && definition.procedure === true,
    prokind: definition.kind === 'function' || definition.kind === 'operator' ? undefined : definition.kind[0],
    parameters: builtinParameters(definition),
    returns: definition.returns,
    returnsSet: 'returnsSet' in definition && definition.returnsSet === true,
    language: 'internal',
    source: definition.name,
    volatility: definition.volatility,
    strict: definition.strict,
    securityDefiner: false,
    leakproof: false,
    parallel: 'safe',
    cost: 1,
    settings: {},
  }),
);

export function findRoutine(env: Env, oid: Oid): Described | undefined {
  const builtin = builtinsByOid().get(oid);
  if (builtin)
    return {
      ...asRoutine(builtin, env),
      oid,
      ...(builtin.extension && { parent: schemaOf(env, builtin.extension) ?? PG_CATALOG }),
    };
  const object = env.catalog.find(oid);
  return object?.kind === 'routine' ? object : undefined;
}

const MODES = { in: 'i', out: 'o', inout: 'b', variadic: 'v', table: 't' };

function procRow(env: Env, routine: Described): SystemRow {
  const { parameters } = routine;
  const plain = parameters.every(({ mode }) => mode === 'in');
  const defaults = parameters.flatMap((parameter) => parameter.default ?? []);
  const variadic = parameters.find(({ mode }) => mode === 'variadic');
  return {
    oid: routine.oid,
    proname: routine.name,
    pronamespace: routine.parent,
    proowner: routine.owner,
    prolang: LANGUAGES[routine.language],
    procost: routine.cost ?? 100,
    prorows: routine.rows ?? (routine.returnsSet ? 1000 : 0),
    provariadic: variadic && (env.catalog.type(variadic.type).element?.oid ?? variadic.type),
    prokind: routine.prokind ?? (routine.procedure ? 'p' : routine.aggregate ? 'a' : 'f'),
    prosecdef: routine.securityDefiner,
    proleakproof: routine.leakproof,
    proisstrict: routine.strict,
    proretset: routine.returnsSet,
    provolatile: routine.volatility[0],
    proparallel: routine.parallel[0],
    pronargs: inputTypes(routine).length,
    pronargdefaults: defaults.length,
    prorettype: routine.returns,
    proargtypes: vectorOf(inputTypes(routine)),
    proallargtypes: plain ? null : arrayOf(parameters.map(({ type }) => type)),
    proargmodes: plain ? null : arrayOf(parameters.map(({ mode }) => MODES[mode])),
    proargnames: parameters.some(({ name }) => name) ? arrayOf(parameters.map(({ name = '' }) => name)) : null,
    proargdefaults: defaults.join(', ') || null,
    prosrc: routine.source,
    prosqlbody: routine.statements && '<>',
    proconfig: optionsArray(routine.settings),
    proacl: aclArray(routine.acl),
  };
}

const builtinsOfKind = (test: (kind: string) => boolean) =>
  [...builtinsByOid()].filter(([, { kind, extension }]) => !extension && test(kind));

/** The functions and operators of the extensions that are installed. */
export const extensionBuiltins = (env: Env) =>
  [...builtinsByOid()].filter(([, { extension }]) => extensionNamed(env, extension));

const ioRow = (proname: string): SystemRow => ({
  oid: ioRoutineOid(proname),
  proname,
  pronamespace: PG_CATALOG,
  proowner: BOOTSTRAP_ROLE,
  prolang: LANGUAGES.internal,
  prokind: 'f',
  provolatile: 's',
  proparallel: 's',
  prorettype: voidType.oid,
  pronargs: ioRoutineArgs(proname).length,
  proargtypes: vectorOf(ioRoutineArgs(proname)),
  prosrc: proname,
});

let builtinRows: SystemRow[] | undefined;

catalogRows('pg_proc', (env) => {
  builtinRows ??= [
    ...IO_ROUTINES.map(ioRow),
    ...builtinsOfKind((kind) => kind !== 'operator').map(([oid, definition]) =>
      procRow(env, { ...asRoutine(definition, env), oid }),
    ),
  ];
  const own = allHere(env, 'routine').filter(({ isOperator }) => !isOperator);
  const installed = extensionBuiltins(env).flatMap(([oid, { kind }]) =>
    kind === 'operator' ? [] : must(findRoutine(env, oid)),
  );
  return [...builtinRows, ...[...installed, ...own].map((routine) => procRow(env, routine))];
});

const AGGREGATE = { aggkind: 'n', aggfinalmodify: 'r', aggmfinalmodify: 'r' };

catalogRows('pg_aggregate', (env) => [
  ...builtinsOfKind((kind) => kind === 'aggregate').map(([aggfnoid]) => ({ ...AGGREGATE, aggfnoid })),
  ...allHere(env, 'routine').flatMap(({ oid, aggregate }) =>
    aggregate
      ? {
          ...AGGREGATE,
          aggfnoid: oid,
          aggtransfn: functionOid(env, aggregate.transition),
          aggfinalfn: functionOid(env, aggregate.final),
          aggfinalextra: aggregate.finalExtra,
          aggtranstype: aggregate.stateType,
          agginitval: aggregate.initial,
        }
      : [],
  ),
]);

const operatorRow = (oid: Oid, { name, args, returns }: Pick<SqlFunction, 'name' | 'args' | 'returns'>) => ({
  oid,
  oprname: name,
  oprkind: args.length === 2 ? 'b' : 'l',
  oprleft: args.at(-2),
  oprright: args.at(-1),
  oprresult: returns,
});

catalogRows('pg_operator', (env) => [
  ...[...builtinsOfKind(() => true), ...extensionBuiltins(env)]
    .filter(([, { kind }]) => kind === 'operator')
    .map(([oid, definition]) => ({
      ...operatorRow(oid, definition),
      oprnamespace: schemaOf(env, definition.extension),
      oprowner: BOOTSTRAP_ROLE,
      oprcanmerge: definition.name === '=',
      oprcanhash: definition.name === '=',
    })),
  ...allHere(env, 'routine')
    .filter(({ isOperator }) => isOperator)
    .map((routine) => ({
      ...operatorRow(routine.oid, { ...routine, args: inputTypes(routine) }),
      oprnamespace: routine.parent,
      oprowner: routine.owner,
      oprcode: functionOid(env, routine.delegate),
    })),
]);

catalogRows('pg_language', () =>
  Object.entries(LANGUAGES).map(([lanname, oid]) => ({
    oid,
    lanname,
    lanowner: BOOTSTRAP_ROLE,
    lanispl: lanname === 'plpgsql',
    lanpltrusted: lanname.endsWith('sql'),
  })),
);
