// There is no Docker engine in CI. So each service's own command and environment run as a process, with its host
// names, ports and volume mapped onto loopback and a scratch folder. The images themselves are not built.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { hasEtcd } from './support/etcd.mjs';
import { connect, eventually, freePort, PASSWORD, SKERRY, scratchFolder } from './support/servers.mjs';

const { services } = parse(fs.readFileSync(new URL('../docker-compose.yml', import.meta.url), 'utf8'), { merge: true });

test('no service runs as root, is published beyond loopback, or has a password in the file', () => {
  for (const { user, ports = [], volumes, healthcheck, environment } of Object.values(services)) {
    expect(user).toMatch(/^(node|etcd)$/);
    expect([volumes.length, healthcheck.test[0]]).toEqual([1, 'CMD']);
    for (const port of ports) expect(port).toMatch(/^127\.0\.0\.1:/);
    for (const [name, value] of Object.entries(environment))
      if (/PASSWORD|SECRET/.test(name)) expect(value).toMatch(/^\$\{\w+:\?/);
  }
});

test.runIf(hasEtcd())('the services form a cluster that passes their health checks', async () => {
  const folder = scratchFolder();
  const ports = {};
  for (const name of Object.keys(services))
    for (const port of name === 'etcd' ? [2379, 2380] : [5454, 5455]) ports[`${name}:${port}`] = await freePort();
  const running = [];
  onTestFinished(async () => {
    for (const child of running.reverse()) if (child.kill()) await once(child, 'exit');
    fs.rmSync(folder, { recursive: true });
  });

  const invocation = (name, words) => {
    const map = (text) =>
      text
        .replace(
          /([\w.]+):(\d{4})\b/g,
          (_, host, port) => `127.0.0.1:${ports[`${services[host] ? host : name}:${port}`]}`,
        )
        .replace('0.0.0.0', '127.0.0.1')
        .replace(/^5454$/, () => ports[`${name}:5454`])
        .replace(/\/data$/, path.join(folder, name))
        .replace(/\$\{.*\}/, PASSWORD);
    const own = Object.entries(services[name].environment).map(([key, value]) => [key, map(value)]);
    const [program, ...args] = words.map(map);
    const options = { env: { PATH: process.env.PATH, ...Object.fromEntries(own) }, stdio: 'ignore' };
    return program === 'skerry' ? [process.execPath, [SKERRY, ...args], options] : [program, args, options];
  };
  const isHealthy = (name) => spawnSync(...invocation(name, services[name].healthcheck.test.slice(1))).status === 0;
  const nodes = Object.keys(services).filter((name) => name !== 'etcd');

  running.push(spawn(...invocation('etcd', services.etcd.command)));
  await eventually(() => isHealthy('etcd'));
  expect(isHealthy('n1')).toBe(false);
  for (const name of nodes) running.push(spawn(...invocation(name, ['skerry', ...services[name].command])));
  const client = await eventually(() => connect(ports['n3:5454']), 60_000);
  for (const name of nodes) await eventually(() => isHealthy(name));
  await client.query('CREATE TABLE t (id int) WITH (fragments = 3, copies = 2)');
  expect(await client.rows('SELECT node, count(*) FROM skerry.fragments GROUP BY 1 ORDER BY 1')).toEqual(
    nodes.map((name) => [name, '2']),
  );
});
