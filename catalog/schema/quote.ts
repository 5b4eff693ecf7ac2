import type { Env } from '../env.ts';
import { KEYWORDS } from './keywords.ts';
import type { ObjectBase } from './objects.ts';

const RESERVED = new Set([...KEYWORDS.C, ...KEYWORDS.T, ...KEYWORDS.R]);

/** Always in quotes, as both PostgreSQL and SQLite read them. */
export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export function quoteIdentifier(name: string): string {
  return /^[a-z_][a-z0-9_]*$/.test(name) && !RESERVED.has(name) ? name : quoteName(name);
}

export const quoteLiteral = (text: string): string => `'${text.replaceAll("'", "''")}'`;

/** An object's name with its schema's. */
export const sqlNameOf = ({ catalog }: Env, { parent, name }: ObjectBase): string =>
  `${quoteIdentifier(catalog.get(parent, 'schema').name)}.${quoteIdentifier(name)}`;
