import { randomBytes } from 'node:crypto';
import type { Host } from '../../engine/cluster/host.ts';
import { createBackupFolder } from './backup-folder.ts';
import { realClock } from './clock.ts';
import { RealDisk } from './disk.ts';
import { loggerFor } from './log.ts';
import { networkWith } from './network.ts';
import { RealThreads } from './threads.ts';

/** `folder` is an absolute path. */
export function realHost(folder: string, name: string, level: string, maxScratchBytes?: number): Host {
  const log = loggerFor(name, level);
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
