import type { Database } from 'better-sqlite3';
import type { Host } from '../cluster/host.ts';

/** A SQLite file of what the node can do without. So it is never synced, and is removed if it fails. */
export function withSideFile({ disk, log }: Host, name: string, table: string, use: (file: Database) => void): boolean {
  let file: Database | undefined;
  try {
    file = disk.openDatabase(name);
    file.exec(`PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS ${table}`);
    use(file);
    return true;
  } catch (error) {
    log.warn({ err: error }, `dropping ${name}, whose contents will be gathered again`);
    disk.remove(name);
    return false;
  } finally {
    file?.close();
  }
}
