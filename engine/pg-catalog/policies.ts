import type { Env } from '../../catalog/env.ts';
import { PUBLIC } from '../../catalog/schema/access.ts';
import type { StoredQuery } from '../../catalog/schema/definitions.ts';
import { policiesOf } from '../../catalog/schema/policies.ts';
import { arrayOf } from '../../catalog/types/array.ts';
import { policyCondition } from '../views/definition.ts';
import { catalogRows } from './define.ts';
import { allHere, nameOf } from './inventory.ts';

const LETTERS = { all: '*', select: 'r', insert: 'a', update: 'w', delete: 'd' };

const policiesHere = (env: Env) =>
  allHere(env, 'table').flatMap((table) => policiesOf(table).map((policy) => ({ table, policy })));

const shown = (query: StoredQuery | undefined) => query && ((reader: Env) => policyCondition(reader, query));

catalogRows('pg_policy', (env) =>
  policiesHere(env).map(({ table, policy }) => ({
    oid: policy.oid,
    polname: policy.name,
    polrelid: table.oid,
    polcmd: LETTERS[policy.command],
    polpermissive: policy.permissive,
    polroles: arrayOf(policy.roles),
    polqual: shown(policy.using),
    polwithcheck: shown(policy.check),
  })),
);

catalogRows('pg_policies', (env) =>
  policiesHere(env).map(({ table, policy }) => ({
    schemaname: nameOf(env, table.parent),
    tablename: table.name,
    policyname: policy.name,
    permissive: policy.permissive ? 'PERMISSIVE' : 'RESTRICTIVE',
    roles: arrayOf(policy.roles.map((role) => (role === PUBLIC ? 'public' : (nameOf(env, role) ?? ''))).sort()),
    cmd: policy.command.toUpperCase(),
    qual: shown(policy.using),
    with_check: shown(policy.check),
  })),
);
