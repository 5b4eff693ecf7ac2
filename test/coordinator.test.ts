// One contract for both coordinators, and then what is particular to etcd.
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { CoordinatorUnavailable, update } from '../engine/cluster/coordinator.ts';
import { EmbeddedCoordinator } from '../engine/cluster/embedded-coordinator.ts';
import { RemoteCoordinator } from '../engine/cluster/remote-coordinator.ts';
import { EtcdCoordinator } from '../server/coordinator/etcd.ts';
import { realHost } from '../server/host/index.ts';
import { hasEtcd, makeCertificates, startEtcd } from './support/etcd.mjs';
import { eventually, freePort, scratchFolder } from './support/servers.mjs';

const { log } = realHost('', 'test', 'silent');

function scratch(onTestFinished) {
  const folder = scratchFolder();
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

async function embedded(onTestFinished) {
  const host = realHost(scratch(onTestFinished), 'test', 'silent');
  const own = new EmbeddedCoordinator(host);
  const listener = await own.serve('127.0.0.1:0', 'secret');
  const remote = new RemoteCoordinator(host, listener.address, { name: 'n1', secret: 'secret' });
  onTestFinished(() => {
    for (const open of [remote, listener, own]) open.close();
  });
  return remote;
}

async function etcd(onTestFinished) {
  const server = await startEtcd();
  // The first member that it is given is not there.
  const endpoints = [`http://127.0.0.1:${await freePort()}`, server.urls];
  const coordinator = new EtcdCoordinator({ endpoints, prefix: 'one' }, log);
  onTestFinished(() => {
    coordinator.close();
    return server.remove();
  });
  return Object.assign(coordinator, { server });
}

async function watched(coordinator) {
  const keys = new Map();
  await coordinator.watch((key, value) => (value === undefined ? keys.delete(key) : keys.set(key, value)));
  return keys;
}

describe.each(Object.entries({ embedded, ...(hasEtcd() && { etcd }) }))('%s', (_, open) => {
  test('swaps, watches and leases', async ({ onTestFinished }) => {
    const coordinator = await open(onTestFinished);
    expect(await coordinator.get('a')).toBeUndefined();
    expect(await coordinator.compareAndSwap('a', 0, '1')).toBe(true);
    expect(await coordinator.compareAndSwap('a', 0, '2')).toBe(false);
    const keys = await watched(coordinator);
    expect([...keys]).toEqual([['a', '1']]);
    await Promise.all(Array.from({ length: 8 }, () => update(coordinator, 'a', (count) => count + 1)));
    await eventually(() => keys.get('a') === '9');

    const revoked = await coordinator.grantLease('alive/n2', 'x', 60_000);
    expect(await coordinator.grantLease('alive/n2', 'y', 60_000)).toBeUndefined();
    expect(await coordinator.renewLease(revoked)).toBe(true);
    await coordinator.revokeLease(revoked);
    expect(await coordinator.get('alive/n2')).toBeUndefined();

    const lapsing = await coordinator.grantLease('alive/n1', 'z', 2000);
    await sleep(500);
    const renewedAt = performance.now();
    const renewed = await coordinator.renewLease(lapsing);
    await eventually(() => !keys.has('alive/n1'));
    if (renewed) expect(performance.now() - renewedAt).toBeGreaterThan(2000);
    expect(await coordinator.renewLease(lapsing)).toBe(false);
  });
});

describe.runIf(hasEtcd())('etcd', () => {
  test('a watch resumes after a restart and a compaction, and sees only its prefix', async ({ onTestFinished }) => {
    const coordinator = await etcd(onTestFinished);
    const { control, members } = coordinator.server;
    control('put', 'one/gone', 'x');
    const keys = await watched(coordinator);
    await members[0].kill();
    members[0].start();
    // These block this thread, so the watch cannot come back until its revision has been compacted away.
    for (let up = false; !up; ) {
      try {
        up = control('del', 'one/gone');
      } catch {}
    }
    control('put', 'one2/other', 'x');
    control('compact', String(JSON.parse(control('put', 'one/new', 'y', '-w', 'json')).header.revision));
    await eventually(() => keys.has('new'));
    control('put', 'one/later', 'z');
    await eventually(() => keys.has('later'));
    expect([...keys.keys()]).toEqual(['new', 'later']);
  });

  test('TLS and a password are used, and checked', async ({ onTestFinished }) => {
    const files = makeCertificates(scratch(onTestFinished));
    const server = await startEtcd({ tls: files });
    onTestFinished(() => server.remove());
    server.control('user', 'add', 'root:sesame');
    server.control('auth', 'enable');
    const tls = Object.fromEntries(Object.entries(files).map(([name, file]) => [name, fs.readFileSync(file, 'utf8')]));
    const write = async (options) => {
      const coordinator = new EtcdCoordinator({ endpoints: [server.urls], prefix: 'one', ...options }, log);
      return coordinator.compareAndSwap('a', 0, '1').finally(() => coordinator.close());
    };
    const auth = { username: 'root', password: 'sesame' };
    expect(await write({ tls, auth })).toBe(true);
    await Promise.all([
      expect(write({ tls, auth: { ...auth, password: 'wrong' } })).rejects.toThrow('invalid user ID or password'),
      expect(write({ tls: { ca: tls.ca }, auth })).rejects.toThrow(CoordinatorUnavailable),
    ]);
  });
});
