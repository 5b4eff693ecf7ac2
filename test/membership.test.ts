import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Channel } from '../engine/cluster/channel.ts';
import { realHost } from '../server/host/index.ts';
import { byCertificates, bySecret, networkWith } from '../server/host/network.ts';
import { Drill, skerry } from './support/drill.mjs';
import { makeCertificates } from './support/etcd.mjs';
import { connect, eventually, has, scratchFolder, startLab, startServer } from './support/servers.mjs';

function scratch() {
  const folder = scratchFolder();
  onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}

const host = realHost('', 'test', 'silent');
const identity = { name: 'n1', secret: 'secret', cluster: 'one' };

/** Calls a listener that has `identity`, over networks of the caller's choosing. */
async function greet(
  caller,
  { listening = networkWith(), dialing = listening, alter = (link) => link, at = '127.0.0.1:0' } = {},
) {
  const listener = await listening.listen(at, (link) =>
    Channel.open(host, alter(link), 'listener', identity, () => 'hello').catch(() => {}),
  );
  onTestFinished(() => listener.close());
  const channel = await Channel.open(host, await dialing.connect(listener.address), 'dialer', caller, () => {});
  return channel.call('greet', null).finally(() => channel.close());
}

test('a node refuses a peer with another secret, cluster or protocol version', async () => {
  expect(await greet(identity)).toBe('hello');
  await expect(greet({ ...identity, secret: 'other' })).rejects.toThrow(/another cluster secret|closed/);
  await expect(greet({ ...identity, cluster: 'two' })).rejects.toThrow(/belongs to another cluster|closed/);
  const fromTheFuture = (link) => {
    const { send } = link;
    return Object.assign(link, { send: (frame) => send(Buffer.concat([Buffer.from('9'), frame])) });
  };
  await expect(greet(identity, { alter: fromTheFuture })).rejects.toThrow('another version of the node protocol');
});

test('without certificates, a link that could leave the machine is encrypted with the secret', async () => {
  const [listening, at] = [networkWith(bySecret('secret')), 'localhost:0'];
  expect(await greet(identity, { listening, at })).toBe('hello');
  for (const dialing of [networkWith(), networkWith(bySecret('other'))])
    await expect(greet(identity, { listening, dialing, at })).rejects.toThrow();
  expect(await greet(identity, { listening, dialing: networkWith() })).toBe('hello');
});

test('a node refuses to start on an older image of its folder, and starts on an empty one', async () => {
  const logged = [];
  const lab = await startLab({ args: ['--nodes', '2'], onLog: (line) => logged.push(line) });
  onTestFinished(() => lab.remove());
  const [{ dir }, image] = [lab.nodes[1], scratch()];
  const order = (command) => skerry(['lab', command, 'n2', '--data', lab.data]);
  // An image with no store is as good as an empty folder.
  await eventually(() => fs.existsSync(`${dir}/stores`));
  await order('kill');
  fs.cpSync(dir, image, { recursive: true });
  await order('start');
  await order('kill');
  fs.rmSync(dir, { recursive: true });
  fs.cpSync(image, dir, { recursive: true });
  await expect(order('start')).rejects.toThrow('did not start');
  await eventually(() => logged.some((line) => line.includes('is an older image of node n2')));
  fs.rmSync(dir, { recursive: true });
  await order('start');
});

test.runIf(has('openssl'))('with TLS, each end must have a certificate from the same authority', async () => {
  const pem = () =>
    Object.fromEntries(
      Object.entries(makeCertificates(scratch())).map(([name, file]) => [name, fs.readFileSync(file, 'utf8')]),
    );
  const [own, other] = [pem(), pem()];
  const listening = networkWith(byCertificates(own));
  expect(await greet(identity, { listening })).toBe('hello');
  for (const dialing of [undefined, byCertificates(other), byCertificates({ ...other, ca: own.ca })].map(networkWith))
    await expect(greet(identity, { listening, dialing })).rejects.toThrow();
});

test.runIf(has('openssl'))(
  'a backup taken under load is one snapshot, and restores alone or as a cluster',
  async () => {
    const folder = scratch();
    const [backup, alone, again] = ['backup', 'alone', 'again'].map((name) => path.join(folder, name));
    const { ca, cert, key } = makeCertificates(folder);
    const lab = await startLab({ args: ['--peer-ca', ca, '--peer-cert', cert, '--peer-key', key] });
    onTestFinished(() => lab.remove());
    const drill = new Drill(lab, { pauseMs: 0 });
    await drill.start();
    const client = await connect(lab.nodes[1].port);
    await client.query('CREATE SEQUENCE ticket');
    // Half of it is in a checkpoint, and half in the log.
    await client.query(`CREATE TABLE coded (id int PRIMARY KEY) WITH (parity = '2+1');
      INSERT INTO coded SELECT generate_series(1, 1000)`);
    await client.query('CALL skerry.await_placement()');
    await client.query('INSERT INTO coded SELECT generate_series(1001, 2000)');
    const countCoded = async (port) => (await connect(port)).value('SELECT count(*) FROM coded');
    const drawn = Number(await client.value("SELECT max(nextval('ticket')) FROM generate_series(1, 50)"));
    await eventually(() => drill.bank.acknowledged.size > 30);
    const before = new Set(drill.bank.acknowledged);
    await client.query(`CALL skerry.backup('${backup}')`);
    await expect(client.query(`CALL skerry.backup('${backup}')`)).rejects.toMatchObject({ code: '58P02' });
    await expect(client.query("CALL skerry.backup('here')")).rejects.toMatchObject({ code: '42602' });
    await drill.bank.stop();
    await lab.stop();
    expect(fs.statSync(backup).mode & 0o777).toBe(0o700);
    const verify = (port) => Object.assign(drill.bank, { acknowledged: before, connect: () => connect(port) }).verify();

    await skerry(['restore', backup, '--data', alone]);
    await expect(skerry(['restore', backup, '--data', alone])).rejects.toThrow('is not empty');
    const server = await startServer({ data: alone });
    onTestFinished(() => server.remove());
    await verify(server.port);
    expect(await countCoded(server.port)).toBe('2000');
    expect(Number(await (await server.connect()).value("SELECT nextval('ticket')"))).toBeGreaterThan(drawn);

    await skerry(['restore', backup, '--data', path.join(again, 'n1')]);
    const restored = await startLab({ data: again });
    onTestFinished(() => restored.remove());
    await new Drill(restored).whole();
    await verify(restored.nodes[2].port);
    await (await restored.connect()).query('CALL skerry.await_placement()');
    await new Drill(restored).command('kill', 'n2');
    expect(await countCoded(restored.nodes[2].port)).toBe('2000');
    await restored.stop();
    await expect(skerry(['serve', '--port=0', '--data', path.join(again, 'n1')])).rejects.toThrow('cannot run alone');

    const files = path.join(backup, 'stores', 'n1+n2');
    fs.truncateSync(
      path.join(
        files,
        fs.readdirSync(files).find((name) => name.endsWith('.log')),
      ),
      20,
    );
    await expect(skerry(['restore', backup, '--data', path.join(folder, 'damaged')])).rejects.toThrow('is damaged');
  },
);

test('the folder of a node that ran alone becomes the first node of a cluster, and shares out its tables', async () => {
  const data = scratch();
  const alone = await startServer({ data: path.join(data, 'n1') });
  await (await alone.connect()).query(`CREATE TABLE t (id serial PRIMARY KEY, v int UNIQUE) WITH (split_rows = 100);
    INSERT INTO t (v) SELECT generate_series(1, 400); COMMIT; CALL skerry.await_placement()`);
  await alone.stop();
  const lab = await startLab({ data });
  onTestFinished(() => lab.remove());
  const client = await connect(lab.nodes[2].port);
  await client.query('CALL skerry.await_placement()');
  const holders = "SELECT count(DISTINCT node) FROM skerry.fragments WHERE table_name = 't' AND role = 'primary'";
  expect(await client.value(holders)).toBe('3');
  await client.query('CALL skerry.rebalance()');
  await client.query('INSERT INTO t (v) VALUES (0)');
  await skerry(['lab', 'kill', 'n1', '--data', data]);
  expect(await eventually(() => client.rows('SELECT count(DISTINCT id), sum(v) FROM t'))).toEqual([['401', '80200']]);
});
