// A node that started on an older image of its folder would still count as in sync, and could make the other copies
// drop the commits that it lacks. So the folder and the coordinator keep a number that rises together.
import { type Coordinator, persist, update } from '../../engine/cluster/coordinator.ts';
import type { Host } from '../../engine/cluster/host.ts';
import { type DataFolder, UsageError } from './data-folder.ts';

const STAMP_MS = 10_000;

export async function keepStamped(
  folder: DataFolder,
  node: string,
  host: Host,
  coordinator: Coordinator,
): Promise<void> {
  const key = `stamps/${node}`;
  const known = Number((await persist(host, () => coordinator.get(key)))?.value ?? 0);
  let stamp = Number(folder.keep('stamp', () => '0'));
  if (stamp < known && folder.has('stores')) {
    throw new UsageError(
      `the data folder ${folder.path} is an older image of node ${node}: empty it, and the node will take fresh copies`,
    );
  }
  // The folder first, so that a crash between the two leaves it ahead.
  const raise = async () => {
    stamp = Math.max(stamp, known) + 1;
    folder.write('stamp', String(stamp));
    await update<number>(coordinator, key, (latest = 0) => Math.max(latest, stamp));
  };
  await persist(host, raise);
  // A failed disk and a lost coordinator are each reported where they matter.
  const later = () => host.clock.after(STAMP_MS, () => raise().then(later, later));
  later();
}
