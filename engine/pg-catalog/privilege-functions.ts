// has_table_privilege and its kin, and the functions of `aclitem`.
import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { defineComparisons, defineFunction, fn } from '../../catalog/functions/function.ts';
import {
  ACL_CLASSES,
  type AclClass,
  defaultAcl,
  type Grant,
  PRIVILEGES,
  type Privilege,
  PUBLIC,
} from '../../catalog/schema/access.ts';
import { columnsOf, definerOf } from '../../catalog/schema/dependencies.ts';
import { requireSchema } from '../../catalog/schema/names.ts';
import type { CatalogObject, Column, Oid } from '../../catalog/schema/objects.ts';
import {
  type Actor,
  actingAs,
  hasPrivilege,
  hasRightsOf,
  isAdminOf,
  isMemberOf,
  mayGrant,
  requireRole,
} from '../../catalog/schema/privileges.ts';
import { arrayOf, arrayType, type SqlArray } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int2, oid } from '../../catalog/types/integer.ts';
import { regclass, regprocedure, regtype } from '../../catalog/types/reg.ts';
import { char } from '../../catalog/types/system.ts';
import { name, text } from '../../catalog/types/text.ts';
import { builtinTypes, type SqlType } from '../../catalog/types/type.ts';
import { aclitem } from '../../catalog/types/vectors.ts';
import { reads, rowsFn } from './functions.ts';
import { findClass } from './inventory.ts';
import { builtinsByOid } from './routine-ids.ts';

type Reference = string | number;
type Answer = (actor: Actor, subject: Reference[], asked: string[], env: Env) => boolean | null;

/** Defines every form: with or without a role, and each thing by name or by OID. */
function defineInquiry(functionName: string, subjects: readonly (readonly SqlType[])[], answer: Answer): void {
  for (const role of [[], [name], [oid]]) {
    for (const subject of subjects) {
      const body = (...args: unknown[]) => {
        const env = args.pop() as Env;
        const asked = String(args.pop())
          .toUpperCase()
          .split(',')
          .map((word) => word.trim());
        const who = role.length === 0 ? env.user : (args.shift() as Reference);
        const user = typeof who === 'number' ? who : who === 'public' ? PUBLIC : requireRole(env.catalog, who).oid;
        return answer(actingAs(env, user), args as Reference[], asked, env);
      };
      const args = [...role, ...subject, text].map((type) => type.oid);
      defineFunction({
        kind: 'function',
        name: functionName,
        args,
        returns: bool.oid,
        ...reads,
        implement: () => body,
      });
    }
  }
}

const unrecognized = (word: string) =>
  new SqlError(SqlState.invalidParameterValue, `unrecognized privilege type: "${word}"`);

function holdsAny(actor: Actor, object: CatalogObject, kind: AclClass, asked: string[], column?: Column): boolean {
  const answers = asked.map((word) => {
    const privilege = word.replace(/ WITH GRANT OPTION$/, '').replace(/^TEMP$/, 'TEMPORARY') as Privilege;
    if (!ACL_CLASSES[kind].all.includes(PRIVILEGES[privilege] ?? '?')) throw unrecognized(word);
    return (word.endsWith('OPTION') ? mayGrant : hasPrivilege)(actor, object, privilege, column);
  });
  return answers.includes(true);
}

function namedIn(space: 'database' | 'server', code: string) {
  return (written: string, env: Env): Oid => {
    const object = env.catalog.named(space, space === 'server' ? env.database : 0, written);
    if (!object) throw new SqlError(code, `${space} "${written}" does not exist`);
    return object.oid;
  };
}

const BY_NAME_OR_OID = [[text], [oid]];
const KINDS: Record<string, readonly [AclClass, (written: string, env: Env) => Oid]> = {
  table: ['r', regclass.parse],
  sequence: ['s', regclass.parse],
  database: ['d', namedIn('database', SqlState.invalidCatalogName)],
  server: ['S', namedIn('server', SqlState.undefinedObject)],
  schema: ['n', (written, env) => requireSchema(env, written).oid],
  function: ['f', regprocedure.parse],
  type: ['T', regtype.parse],
};

for (const [noun, [kind, find]] of Object.entries(KINDS)) {
  defineInquiry(`has_${noun}_privilege`, BY_NAME_OR_OID, (actor, [subject = 0], asked, env) => {
    const id = typeof subject === 'number' ? subject : find(subject, env);
    if ((kind === 'f' && builtinsByOid().has(id)) || (kind === 'T' && builtinTypes().has(id))) return true;
    const object = kind === 'r' ? findClass(env.catalog, id)?.object : env.catalog.find(definerOf(id));
    if (kind === 'T' && object && (object.kind === 'table' || object.kind === 'view')) return true;
    return object ? holdsAny(actor, object, kind, asked) : null;
  });
}

// Everyone may use the built-in languages and the one tablespace, and no one but a superuser a wrapper.
for (const noun of ['language', 'tablespace']) defineInquiry(`has_${noun}_privilege`, BY_NAME_OR_OID, () => true);
defineInquiry('has_foreign_data_wrapper_privilege', BY_NAME_OR_OID, (actor) => hasRightsOf(actor, -1));

const relationOf = (env: Env, subject: Reference = 0) =>
  findClass(env.catalog, typeof subject === 'number' ? subject : regclass.parse(subject, env))?.object;

defineInquiry('has_any_column_privilege', BY_NAME_OR_OID, (actor, [subject], asked, env) => {
  const relation = relationOf(env, subject);
  return relation
    ? [undefined, ...columnsOf(relation)].some((column) => holdsAny(actor, relation, 'c', asked, column))
    : null;
});

defineInquiry(
  'has_column_privilege',
  BY_NAME_OR_OID.flatMap((table) => [text, int2].map((column) => [...table, column])),
  (actor, [subject, wanted], asked, env) => {
    const relation = relationOf(env, subject);
    const column =
      relation && columnsOf(relation).find((each) => !each.dropped && [each.name, each.number].includes(wanted ?? 0));
    if (relation && !column && typeof wanted === 'string')
      throw new SqlError(SqlState.undefinedColumn, `column "${wanted}" of relation "${relation.name}" does not exist`);
    return column ? holdsAny(actor, relation, 'c', asked, column) : null;
  },
);

defineInquiry('pg_has_role', [[name], [oid]], (actor, [subject = 0], asked, env) => {
  const role = typeof subject === 'number' ? subject : requireRole(env.catalog, subject).oid;
  return asked.some((word) => {
    if (!/^(USAGE|MEMBER)( WITH (ADMIN|GRANT) OPTION)?$/.test(word)) throw unrecognized(word);
    return (word.endsWith('OPTION') ? isAdminOf : word === 'USAGE' ? hasRightsOf : isMemberOf)(actor, role);
  });
});

defineComparisons(aclitem);

fn('acldefault', [char, oid], arrayType(aclitem), (kind, owner) => {
  if (!(kind in ACL_CLASSES))
    throw new SqlError(SqlState.invalidParameterValue, `unrecognized object type abbreviation: ${kind}`);
  return arrayOf(defaultAcl(kind as AclClass, owner));
});

/** One entry for each privilege. */
export const exploded = ({ grantor, grantee, privileges, grantable }: Grant) =>
  Object.entries(PRIVILEGES)
    .filter(([, letter]) => privileges.includes(letter))
    .map(([privilege, letter]) => ({ grantor, grantee, privilege, grantable: grantable.includes(letter) }));

rowsFn(
  'aclexplode',
  [arrayType(aclitem)],
  { grantor: oid, grantee: oid, privilege_type: text, is_grantable: bool },
  ({ items }: SqlArray<Grant>) => items.flatMap((grant) => (grant ? exploded(grant) : [])).map(Object.values),
);
