// Turns a backup into the data folder of one node that has every store. That node can run alone, or found a cluster,
// in which case each store goes back to the nodes that it is named for as they join.

import fs from 'node:fs';
import path from 'node:path';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { type Extent, MANIFEST_FILE, type Manifest } from '../../engine/cluster/backup.ts';
import { EmbeddedCoordinator } from '../../engine/cluster/embedded-coordinator.ts';
import type { Host } from '../../engine/cluster/host.ts';
import { writeReign } from '../../engine/cluster/replication/replica.ts';
import { newRecord, parseStoreId, type StoreRecord } from '../../engine/cluster/replication/store-record.ts';
import { storeFolder } from '../../storage/store/base-image.ts';
import { Log } from '../../storage/store/log.ts';
import { realHost } from '../host/index.ts';
import { makeFolder } from '../host/make-folder.ts';
import { checkNodeName, DataFolder, UsageError } from './data-folder.ts';

async function verify({ disk, clock }: Host, store: string, { from, end }: Extent): Promise<void> {
  const base = disk.openDatabase(`${storeFolder(store)}/base.sqlite`);
  try {
    const verdict = base.pragma('quick_check(1)', { simple: true });
    if (verdict !== 'ok') throw new Error(String(verdict));
    if (from > 0) base.prepare('SELECT 1 FROM skerry_state').get();
  } finally {
    base.close();
  }
  const log = new Log(disk, clock, storeFolder(store), from, () => {});
  await log.close();
  if (log.end !== end) throw new Error(`its log ends at record ${log.end}, and not at ${end}`);
}

function manifestOf(backup: string): Manifest {
  try {
    return JSON.parse(fs.readFileSync(path.join(backup, MANIFEST_FILE), 'utf8'));
  } catch (error) {
    throw new UsageError(`the backup's ${MANIFEST_FILE} is damaged: ${(error as Error).message}`);
  }
}

async function fill(folder: DataFolder, backup: string, node: string): Promise<Manifest> {
  const manifest = manifestOf(backup);
  const host = realHost(folder.path, node, 'error');
  const keys = Object.entries(manifest.counters).map(([name, end]): [string, unknown] => [`counters/${name}`, end]);
  for (const [store, extent] of Object.entries(manifest.stores)) {
    if (!/^[\w+@~-]+$/.test(store)) throw new UsageError(`the backup is damaged: "${store}" cannot be a store's name`);
    const files = storeFolder(store);
    try {
      fs.cpSync(path.join(backup, files), path.join(folder.path, files), { recursive: true });
      await verify(host, store, extent);
    } catch (error) {
      throw new UsageError(`the backup of store ${store} is damaged: ${(error as Error).message}`);
    }
    for (const name of host.disk.list(files)) {
      const file = host.disk.openFile(`${files}/${name}`);
      await file.sync().finally(() => file.close());
    }
    await writeReign(host.disk, files, 1);
    const fresh = newRecord(store === SYSTEM_STORE ? [node] : parseStoreId(store).home);
    const record: StoreRecord = { ...fresh, epoch: 1, primary: node, inSync: [node], reigns: [{ epoch: 1, start: 0 }] };
    keys.push([`stores/${store}`, record]);
  }
  folder.write('node', node);
  const coordinator = new EmbeddedCoordinator(host);
  for (const [key, value] of keys) await coordinator.compareAndSwap(key, 0, JSON.stringify(value));
  coordinator.close();
  return manifest;
}

export async function restore(backup: string, { data, node }: { data: string; node: string }): Promise<void> {
  checkNodeName(node);
  if (!fs.existsSync(path.join(backup, MANIFEST_FILE)))
    throw new UsageError(`${backup} is not a whole backup: it has no ${MANIFEST_FILE}`);
  if (fs.existsSync(data) && fs.readdirSync(data).length > 0)
    throw new UsageError(`${path.resolve(data)} is not empty: name a new folder with --data`);
  makeFolder(data, 0o700);
  try {
    fs.copyFileSync(path.join(backup, 'format'), path.join(data, 'format'));
    const folder = new DataFolder(data);
    // A restore that is killed must not leave something that would start with half of the data.
    folder.write('restoring', backup);
    const { takenAt } = await fill(folder, backup, node);
    fs.rmSync(path.join(data, 'restoring'));
    folder.close();
    console.log(`Restored the backup of ${takenAt} into ${folder.path}, as node ${node}.`);
  } catch (error) {
    for (const name of fs.readdirSync(data)) fs.rmSync(path.join(data, name), { recursive: true });
    throw error;
  }
}
