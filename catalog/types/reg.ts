// The object identifier types. A value is a plain OID, which is read and printed as its object's name.
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import type { Oid } from '../schema/objects.ts';
import { oid } from './integer.ts';
import { defineType, type SqlType } from './type.ts';

export interface Naming {
  /** Throws if there is no such object. */
  find(text: string, env: Env): Oid;
  describe(oid: Oid, env: Env): string | undefined;
}

const namings = new Map<SqlType, Naming>();

/** Some names need the SQL parser, so the engine supplies all of them (`engine/dictionary/object-names.ts`). */
export function defineNaming(type: SqlType, naming: Naming): void {
  namings.set(type, naming);
}

function defineRegType(name: string, typeOid: Oid, arrayOid: Oid): SqlType<number> {
  const none = name.startsWith('regoper') ? '0' : '-';
  const type: SqlType<number> = defineType<number>({
    ...oid,
    oid: typeOid,
    arrayOid,
    name,
    displayName: name,
    preferred: false,
    parse(text, env) {
      if (text === '-' && none === '-') return 0;
      if (/^\d+$/.test(text)) return oid.parse(text, env);
      const naming = namings.get(type);
      if (!naming) throw new SqlError(SqlState.undefinedObject, `${name.slice(3)} "${text}" does not exist`);
      return naming.find(text, env);
    },
    format: (value, env) => (value === 0 ? none : (namings.get(type)?.describe(value, env) ?? `${value}`)),
  });
  return type;
}

export const regproc = defineRegType('regproc', 24, 1008);
export const regprocedure = defineRegType('regprocedure', 2202, 2207);
export const regoper = defineRegType('regoper', 2203, 2208);
export const regoperator = defineRegType('regoperator', 2204, 2209);
export const regclass = defineRegType('regclass', 2205, 2210);
export const regtype = defineRegType('regtype', 2206, 2211);
export const regconfig = defineRegType('regconfig', 3734, 3735);
export const regdictionary = defineRegType('regdictionary', 3769, 3770);
export const regnamespace = defineRegType('regnamespace', 4089, 4090);
export const regrole = defineRegType('regrole', 4096, 4097);
export const regcollation = defineRegType('regcollation', 4191, 4192);

export const REG_TYPES = [
  regproc,
  regprocedure,
  regoper,
  regoperator,
  regclass,
  regtype,
  regconfig,
  regdictionary,
  regnamespace,
  regrole,
  regcollation,
];
