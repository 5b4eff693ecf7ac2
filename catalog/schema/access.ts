// Roles and privileges. Like all definitions, they are plain data and are stored.
import type { ObjectBase, Oid } from './objects.ts';

/** Stands for every role, as a grantee. */
export const PUBLIC: Oid = 0;

export const PREDEFINED_ROLES = {
  pg_monitor: 3373,
  pg_read_all_settings: 3374,
  pg_read_all_stats: 3375,
  pg_signal_backend: 4200,
  pg_database_owner: 6171,
  pg_read_all_data: 6181,
  pg_write_all_data: 6182,
} as const;

/** Each privilege's letter, in the order that an `aclitem` prints them. */
export const PRIVILEGES = {
  INSERT: 'a',
  SELECT: 'r',
  UPDATE: 'w',
  DELETE: 'd',
  TRUNCATE: 'D',
  REFERENCES: 'x',
  TRIGGER: 't',
  EXECUTE: 'X',
  USAGE: 'U',
  CREATE: 'C',
  TEMPORARY: 'T',
  CONNECT: 'c',
} as const;
export type Privilege = keyof typeof PRIVILEGES;

/** What one role has given another. `grantable` is the part of `privileges` that may be passed on. */
export interface Grant {
  readonly grantee: Oid;
  readonly grantor: Oid;
  readonly privileges: string;
  readonly grantable: string;
}

export type Acl = readonly Grant[];

/** The classes of object that take the same privileges, by `pg_default_acl`'s and `acldefault`'s letters. */
export const ACL_CLASSES = {
  r: { noun: 'table', all: 'arwdDxt', everyone: '' },
  c: { noun: 'column', all: 'arwx', everyone: '' },
  s: { noun: 'sequence', all: 'rwU', everyone: '' },
  d: { noun: 'database', all: 'CTc', everyone: 'Tc' },
  f: { noun: 'function', all: 'X', everyone: 'X' },
  l: { noun: 'language', all: 'U', everyone: 'U' },
  L: { noun: 'large object', all: 'rw', everyone: '' },
  n: { noun: 'schema', all: 'UC', everyone: '' },
  p: { noun: 'parameter', all: 'sA', everyone: '' },
  t: { noun: 'tablespace', all: 'C', everyone: '' },
  F: { noun: 'foreign-data wrapper', all: 'U', everyone: '' },
  S: { noun: 'foreign server', all: 'U', everyone: '' },
  T: { noun: 'type', all: 'U', everyone: 'U' },
} as const;
export type AclClass = keyof typeof ACL_CLASSES;

/** One ALTER DEFAULT PRIVILEGES. With a schema it adds to the role's other defaults, and without it replaces the built-in ones. */
export interface DefaultPrivileges {
  readonly oid: Oid;
  readonly role: Oid;
  readonly schema: Oid;
  readonly class: AclClass;
  readonly acl: Acl;
}

export interface Membership {
  readonly role: Oid;
  readonly grantor: Oid;
  readonly admin: boolean;
}

export interface Role extends ObjectBase {
  readonly kind: 'role';
  readonly superuser: boolean;
  /** A SCRAM verifier, in PostgreSQL's text form. */
  readonly password?: string;
  readonly noLogin?: boolean;
  readonly noInherit?: boolean;
  readonly createRole?: boolean;
  readonly createDatabase?: boolean;
  readonly replication?: boolean;
  readonly bypassRls?: boolean;
  readonly connectionLimit?: number;
  /** When the password stops working, in microseconds since 2000-01-01 UTC. */
  readonly validUntil?: number | bigint;
  readonly memberOf?: readonly Membership[];
  /** What its sessions start with, by database. 0 stands for all. */
  readonly settings?: Readonly<Record<Oid, Readonly<Record<string, string>>>>;
}

const LETTERS = Object.values(PRIVILEGES);

/** The privileges that pass a test, in their usual order. */
export const lettersWhere = (test: (letter: string) => boolean): string => LETTERS.filter(test).join('');

/** What an object's privileges are until a GRANT or REVOKE names it. */
export function defaultAcl(kind: AclClass, owner: Oid): Acl {
  const { all, everyone } = ACL_CLASSES[kind];
  const grant = (grantee: Oid, privileges: string) => ({ grantee, grantor: owner, privileges, grantable: '' });
  return kind === 'c' ? [] : [...(everyone ? [grant(PUBLIC, everyone)] : []), grant(owner, all)];
}

/** Joins the entries that have one grantee and one grantor, and leaves out the empty ones. */
export function mergedAcl(grants: Acl): Acl {
  const merged = new Map<string, Grant>();
  for (const grant of grants) {
    const key = `${grant.grantee}/${grant.grantor}`;
    const earlier = merged.get(key);
    const both = (field: 'privileges' | 'grantable') =>
      lettersWhere((letter) => grant[field].includes(letter) || earlier?.[field].includes(letter) === true);
    merged.set(key, { ...grant, privileges: both('privileges'), grantable: both('grantable') });
  }
  return [...merged.values()].filter(({ privileges }) => privileges !== '');
}
