// Scripts that only Skerry can run, on a three-node lab. `-u` records whatever it does, so read the diff.
import path from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { runScript, scriptsIn } from './support/scripts.ts';
import { startLab } from './support/servers.mjs';

let lab;
beforeAll(async () => {
  lab = await startLab();
});
afterAll(() => lab.remove());

test.each(scriptsIn('test/plans'))('%s', async (file) => {
  await expect(await runScript(lab, file)).toMatchFileSnapshot(path.resolve(file));
});
