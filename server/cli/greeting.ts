import path from 'node:path';
import type { DataFolder } from './data-folder.ts';

const quoteForShell = (word: string): string =>
  /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

const reachable = (host: string): string => (host === '0.0.0.0' || host === '::' ? 'localhost' : host);

/** Empty if there is no console. */
export function consoleLine({ host, tlsCert }: { host: string; tlsCert?: string }, port: number | undefined): string {
  const name = reachable(host).replace(/.*:.*/, '[$&]');
  return port === undefined ? '' : `\nThe console is at ${tlsCert ? 'https' : 'http'}://${name}:${port}/\n`;
}

/** A command that works as pasted. It names where the password is, so that the password never reaches a log. */
export function psqlCommand(folder: DataFolder, host: string, port: number): string {
  const password = process.env.SKERRY_PASSWORD
    ? '"$SKERRY_PASSWORD"'
    : `"$(cat ${quoteForShell(path.join(folder.path, 'password'))})"`;
  const psql = `psql -h ${quoteForShell(reachable(host))} -p ${port} -U postgres`;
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
