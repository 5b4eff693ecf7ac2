// Users' functions and procedures, as the binder and the executor see them.

import type { Catalog } from '../schema/catalog.ts';
import { isInput, isOutput, type Routine } from '../schema/definitions.ts';
import { defineGrouping } from '../schema/grouping.ts';
import { anyarray, anycompatible, anycompatiblearray, anyelement } from '../types/pseudo.ts';
import type { TypeId } from '../types/type.ts';
import type { Body, CallSite, ScalarFunction } from './function.ts';

type Interpreter = (routine: Routine, site: CallSite) => Body;
let interpret: Interpreter;

/** The engine supplies it (`engine/routines/invoke.ts`). */
export function defineInterpreter(interpreter: Interpreter): void {
  interpret = interpreter;
}

export const routineId = ({ oid }: Routine): string => `#${oid}`;

export function elementOfTail(catalog: Catalog, type: TypeId): TypeId | undefined {
  if (type === anyarray.oid) return anyelement.oid;
  return type === anycompatiblearray.oid ? anycompatible.oid : catalog.type(type).element?.oid;
}

/** What a call passes: a procedure is given a value for each of its OUT parameters too. */
export const argumentsOf = ({ parameters, procedure }: Routine) =>
  procedure ? parameters : parameters.filter(isInput);

/** The result's columns, if it is a bare row of output parameters. */
export function outputColumns({ parameters, procedure }: Routine): { name: string; type: TypeId }[] | undefined {
  const outputs = parameters.filter(isOutput).map(({ name, type }, i) => ({ name: name ?? `column${i + 1}`, type }));
  return outputs.length > (procedure ? 0 : 1) ? outputs : undefined;
}

export function routineFunction(catalog: Catalog, routine: Routine): ScalarFunction {
  const passed = argumentsOf(routine);
  const outputs = routine.parameters.filter(isOutput);
  const own: ScalarFunction = {
    kind: routine.isOperator ? 'operator' : 'function',
    folds: routine.aggregate && true,
    id: routineId(routine),
    routine: routine.oid,
    schema: catalog.get(routine.parent, 'schema').name,
    name: routine.name,
    args: passed.map(({ type, mode }) => (mode === 'variadic' ? (elementOfTail(catalog, type) ?? type) : type)),
    argNames: passed.map(({ name }) => name),
    defaults: passed.flatMap((parameter) => parameter.default ?? []),
    variadic: passed.at(-1)?.mode === 'variadic',
    returns: routine.returns,
    returnsSet: routine.returnsSet,
    columns: outputColumns(routine),
    resultName: outputs.length === 1 ? outputs[0]?.name : undefined,
    // A variadic tail may hold NULLs, so the body does its own test.
    strict: routine.strict && passed.at(-1)?.mode !== 'variadic',
    volatility: routine.volatility,
    procedure: routine.procedure,
    needsSession: true,
    waits: true,
    implement: (site) => interpret(routine, site),
  };
  if (!routine.delegate) return own;
  const { strict, volatility, needsSession, waits, implement, steps } = catalog.function(
    routine.delegate,
  ) as ScalarFunction;
  return { ...own, strict, volatility, needsSession, waits, implement, steps };
}

const bySchemaAndName = defineGrouping<Routine>((object) =>
  object.kind === 'routine' ? [[`${object.parent}:${object.name}`, object]] : [],
);

export const routinesNamed = (catalog: Catalog, schema: number, name: string): readonly Routine[] =>
  catalog.group(bySchemaAndName, `${schema}:${name}`);
