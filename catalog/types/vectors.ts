// Arrays that start at subscript 0 and print with spaces, and the privileges that the catalog lists.

import type { Env } from '../env.ts';
import { invalidInput } from '../errors.ts';
import { type Grant, lettersWhere, PRIVILEGES, PUBLIC } from '../schema/access.ts';
import { quoteName } from '../schema/quote.ts';
import { arrayOf, arrayType, type SqlArray } from './array.ts';
import { int2, oid } from './integer.ts';
import { textKey } from './key.ts';
import { regrole } from './reg.ts';
import { compareNative, defineType, type SqlType } from './type.ts';

export const vectorOf = (items: readonly number[]): SqlArray<number> => arrayOf(items, 0);

function defineVector(name: string, typeOid: number, arrayOid: number, element: SqlType<number>) {
  return defineType<SqlArray<number>>({
    ...arrayType(element),
    oid: typeOid,
    arrayOid,
    name,
    displayName: name,
    parse: (text, env) => vectorOf((text.match(/[^ \t-\r]+/g) ?? []).map((item) => element.parse(item, env))),
    format: ({ items }) => items.join(' '),
  });
}

export const int2vector = defineVector('int2vector', 22, 1006, int2);
export const oidvector = defineVector('oidvector', 30, 1013, oid);

function roleText(role: number, env: Env): string {
  const name = role === PUBLIC ? '' : (env.catalog.find(role)?.name ?? `${role}`);
  return /^\w*$/.test(name) ? name : quoteName(name);
}

const ROLE = '("(?:[^"]|"")*"|\\w*)';
const ACL_ITEM = new RegExp(`^\\s*${ROLE}=((?:[${Object.values(PRIVILEGES).join('')}]\\*?)*)/${ROLE}\\s*$`);
const identity = ({ grantee, grantor, privileges, grantable }: Grant) =>
  `${grantee} ${grantor} ${privileges} ${grantable}`;

export const aclitem = defineType<Grant>({
  oid: 1033,
  arrayOid: 1034,
  name: 'aclitem',
  displayName: 'aclitem',
  category: 'U',
  byteLength: 12,
  storage: 'packed',
  parse(text, env) {
    const [, grantee, letters = '', grantor = ''] = ACL_ITEM.exec(text) ?? [];
    if (grantee === undefined) throw invalidInput('aclitem', text);
    const role = (name: string) =>
      name === '' ? PUBLIC : regrole.parse(name.startsWith('"') ? name : `"${name}"`, env);
    return {
      grantee: role(grantee),
      grantor: role(grantor),
      privileges: lettersWhere((letter) => letters.includes(letter)),
      grantable: lettersWhere((letter) => letters.includes(`${letter}*`)),
    };
  },
  format({ grantee, grantor, privileges, grantable }, env) {
    const letters = privileges.replace(/./g, (letter) => (grantable.includes(letter) ? `${letter}*` : letter));
    return `${roleText(grantee, env)}=${letters}/${roleText(grantor, env)}`;
  },
  order: {
    compare: (a, b) => compareNative(identity(a), identity(b)),
    key: (grant) => textKey(identity(grant)),
    identity,
  },
});
