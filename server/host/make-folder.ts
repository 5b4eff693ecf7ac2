import fs from 'node:fs';
import path from 'node:path';

/** With its parents. Node's `recursive` never returns where a folder exists and refuses children with ENOENT, as /proc does. */
export function makeFolder(folder: string, mode?: number): void {
  const parent = path.dirname(folder);
  if (!fs.existsSync(parent)) makeFolder(parent, mode);
  try {
    fs.mkdirSync(folder, { mode });
  } catch (error) {
    if (!fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw error;
  }
}
