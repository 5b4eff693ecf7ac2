// OIDs for built-in functions and operators. They follow the order of definition, so they hold within one release.
import type { Env } from '../../catalog/env.ts';
import { builtinFunctions, type SqlFunction } from '../../catalog/functions/function.ts';
import type { Oid } from '../../catalog/schema/objects.ts';

const FIRST_IO_OID = 1000;
const FIRST_FUNCTION_OID = 2000;

/** Drivers tell kinds of type apart by the names of these routines in `pg_type`, so they exist there, as names. */
export const IO_ROUTINES = ['base', 'array', 'record', 'enum', 'domain', 'range', 'multirange']
  .flatMap((family) => ['in', 'out', 'recv', 'send'].map((direction) => `${family}_${direction}`))
  .concat('array_subscript_handler');

const [OID, INT4, CSTRING, INTERNAL] = [26, 23, 2275, 2281];

/** Some drivers name the input routines with these arguments. */
export function ioRoutineArgs(name: string): Oid[] {
  if (name.endsWith('_in')) return [CSTRING, OID, INT4];
  return name.endsWith('_recv') ? [INTERNAL, OID, INT4] : [];
}

export const ioRoutineOid = (name: string): Oid => FIRST_IO_OID + IO_ROUTINES.indexOf(name);

let numbered: Map<Oid, SqlFunction> | undefined;

export function builtinsByOid(): ReadonlyMap<Oid, SqlFunction> {
  numbered ??= new Map([...builtinFunctions().values()].map((definition, i) => [FIRST_FUNCTION_OID + i, definition]));
  return numbered;
}

/** Zero for none. */
export function functionOid({ catalog }: Env, id: string | undefined): Oid {
  if (id === undefined) return 0;
  return catalog.function(id).routine ?? FIRST_FUNCTION_OID + [...builtinFunctions().keys()].indexOf(id);
}
