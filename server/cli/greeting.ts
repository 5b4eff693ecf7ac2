import path from 'node:path';
import type { DataFolder } from './data-folder.ts';

const quoteForShell = (word: string): string =>
  /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** A command that works as pasted. It names where the password is, so that the password never reaches a log. */
export function psqlCommand(folder: DataFolder, host: string, port: number): string {
  const password = process.env.SKERRY_PASSWORD
    ? '"$SKERRY_PASSWORD"'
    : `"$(cat ${quoteForShell(path.join(folder.path, 'password'))})"`;
  const reachable = host === '0.0.0.0' || host === '::' ? 'localhost' : host;
  const psql = `psql -h ${quoteForShell(reachable)} -p ${port} -U postgres`;
  // In a cluster, only the first node has the file.
  return process.env.SKERRY_PASSWORD || folder.has('password') ? `PGPASSWORD=${password} ${psql}` : psql;
}

export const firstPassword = (folder: DataFolder): string =>
  process.env.SKERRY_PASSWORD || folder.keepSecret('password');

/** Resolves when the process is asked to end, or when the process that started it with a channel has gone. */
export const untilAskedToStop = (): Promise<void> =>
  new Promise((resolve) => {
    for (const event of ['SIGINT', 'SIGTERM', 'disconnect']) process.on(event, () => resolve());
  });
