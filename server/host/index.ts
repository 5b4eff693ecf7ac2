import { randomBytes } from 'node:crypto';
import { pino } from 'pino';
import type { Host } from '../../engine/cluster/host.ts';
import { createBackupFolder } from './backup-folder.ts';
import { realClock } from './clock.ts';
import { RealDisk } from './disk.ts';
import { networkWith } from './network.ts';
import { RealThreads } from './threads.ts';

/** `folder` is an absolute path. Logs go to standard error, leaving standard output to what a user is told. */
export function realHost(folder: string, name: string, level: string, maxScratchBytes?: number): Host {
  const log = pino({ level, base: { node: name } }, process.stderr);
  const disk = new RealDisk(folder, maxScratchBytes);
  const createFolder = (path: string) => createBackupFolder(disk, path);
  return {
    clock: realClock,
    disk,
    createFolder,
    network: networkWith(),
    log,
    threads: new RealThreads(folder, log),
    randomBytes,
  };
}
