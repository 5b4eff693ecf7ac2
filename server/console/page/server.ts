import type { Outcome } from '../protocol.ts';

const INSUFFICIENT_PRIVILEGE = '42501';
const TOKEN = 'skerry-token';

export const isLoggedIn = (): boolean => sessionStorage.getItem(TOKEN) !== null;

export async function ask<T>(what: string, fields: object = {}, signal?: AbortSignal): Promise<T> {
  const response = await fetch(`api/${what}`, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` },
    body: JSON.stringify(fields),
    signal,
  }).catch(() => {
    throw new Error(
      signal?.aborted ? 'Stopped. A commit that had begun still goes ahead.' : 'This node does not answer.',
    );
  });
  const body = await response.json();
  if (response.status === 401 && isLoggedIn()) forgetLogin();
  if (!response.ok) throw new Error(body.error?.message ?? 'This node is starting.');
  return body;
}

export async function logIn(fields: object): Promise<void> {
  sessionStorage.setItem(TOKEN, (await ask<{ token: string }>('login', fields)).token);
}

export function forgetLogin(): void {
  sessionStorage.removeItem(TOKEN);
  location.reload();
}

/** Rows of the dictionary, with NULL as the empty string. */
export async function select<Column extends string>(sql: string): Promise<Record<Column, string>[]> {
  const { answer, error } = await ask<Outcome>('query', { sql, maxRows: 100_000 });
  if (!answer) throw new Error(error?.message, { cause: error?.code });
  const named = answer.rows.map((row) => Object.fromEntries(answer.columns.map((name, i) => [name, row[i] ?? ''])));
  return named as Record<Column, string>[];
}

export const isDenial = ({ cause }: Error): boolean => cause === INSUFFICIENT_PRIVILEGE;

/** No rows, for a role that may not read them. */
export const selectIfAllowed = <Column extends string>(sql: string): Promise<Record<Column, string>[]> =>
  select<Column>(sql).catch((error) => (isDenial(error) ? [] : Promise.reject(error)));
