import fs from 'node:fs';
import path from 'node:path';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Disk } from '../../storage/host.ts';
import { RealDisk } from './disk.ts';
import { makeFolder } from './make-folder.ts';

/** Makes the folder for a backup of the node whose data folder is `own`. Only its owner may read it. */
export function createBackupFolder(own: RealDisk, folder: string): Disk {
  if (!path.isAbsolute(folder))
    throw new SqlError(SqlState.invalidName, `the folder of a backup must be an absolute path, and "${folder}" is not`);
  const root = path.resolve(folder);
  try {
    makeFolder(root, 0o700);
    if (fs.readdirSync(root).length > 0) throw new SqlError(SqlState.duplicateFile, `folder "${root}" is not empty`);
    fs.chmodSync(root, 0o700);
    fs.writeFileSync(path.join(root, 'format'), own.read('format'), { flag: 'wx', flush: true });
  } catch (error) {
    if (error instanceof SqlError) throw error;
    throw new SqlError(SqlState.ioError, `could not make the folder for the backup: ${(error as Error).message}`);
  }
  const disk = new RealDisk(root);
  // The node's own thread for checkpoints serves, so that each backup does not leave one behind.
  disk.checkpoint = (name) => own.checkpoint(path.join(root, name));
  return disk;
}
