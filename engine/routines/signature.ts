// The actual types of one call of a routine, and the form in which it gives its result.
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { CallSite } from '../../catalog/functions/function.ts';
import { argumentsOf, outputColumns, routineFunction } from '../../catalog/functions/routines.ts';
import type { Routine } from '../../catalog/schema/definitions.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import { RECORD_OID, type RecordField } from '../../catalog/types/record.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Typed } from '../algebra/expression.ts';
import { bindPolymorphic } from '../sql/polymorphism.ts';
import type { Names } from './activation.ts';
import { assignedRow, fieldsOfType, packRow } from './values.ts';

export interface Signature {
  /** For each parameter, in the slot of the same number. */
  readonly parameters: readonly Typed[];
  readonly returns: Typed;
  readonly isVoid: boolean;
  /** Set if the result is a row of known shape. */
  readonly fields?: readonly RecordField[];
}

/** Without a `site`, polymorphic types stay as they are declared. */
export function signatureOf(env: Env, routine: Routine, site?: CallSite): Signature {
  const { catalog } = env;
  const declared = routineFunction(catalog, routine).args;
  const given = site?.args.slice(0, declared.length).map(({ oid }) => oid);
  const actual = (given && bindPolymorphic(catalog, declared, given)) ?? ((type: number) => type);
  const returns = { type: actual(routine.returns) };
  const columns = outputColumns(routine)?.map(({ name, type }) => ({ name, type: actual(type) }));
  return {
    parameters: routine.parameters.map(({ type }) => ({ type: actual(type) })),
    returns,
    isVoid: routine.returns === voidType.oid,
    fields: columns ?? fieldsOfType(env, returns) ?? site?.fields,
  };
}

/** The slots that a call's arguments go to. */
export const argumentSlots = (routine: Routine): number[] =>
  argumentsOf(routine).map((parameter) => routine.parameters.indexOf(parameter));

/** Each of `slots` is `$n` as well as having its parameter's name, which the routine's own name may qualify. */
export function parameterNames(routine: Routine, slots: readonly number[]): Names {
  let names: Names = { name: routine.statements?.label ?? routine.name };
  for (const [i, slot] of slots.entries()) {
    names = { name: `$${i + 1}`, slot, outer: names };
    const { name } = must(routine.parameters[slot]);
    if (name) names = { name, slot, outer: names };
  }
  return names;
}

/** A row as the routine's result. */
export function resultRow(env: Env, { returns, fields }: Signature, values: Row, from: readonly RecordField[]): Value {
  if (!fields) return { fields: from, values };
  return returns.type === RECORD_OID ? assignedRow(env, values, from, fields) : packRow(env, values, from, returns);
}
