// A client's messages, from the first byte of a login on. One message of each exchange is spoilt. The replies must be
// well formed, the exchange must end in ReadyForQuery or a closed socket, and the session must go when its client does.
import assert from 'node:assert/strict';
import { pbkdf2Sync } from 'node:crypto';
import net from 'node:net';
import { Parser } from 'pg-protocol/dist/parser.js';
import { hmac, ITERATIONS, makeVerifier, sha256 } from '../../engine/access/passwords.ts';
import { Sessions } from '../../engine/session/sessions.ts';
import { ClientListener } from '../../server/pgwire/listener.ts';
import { message, serialize } from '../support/wire.mjs';
import { cutAnywhere, mutateBytes } from './mutate.ts';

const SALT = Buffer.alloc(16);
const CLIENT_KEY = hmac(pbkdf2Sync('secret', SALT, ITERATIONS, 32, 'sha256'), 'Client Key');
const POLICY = { maxConnections: 100, loginSeconds: 60 };
/** In turns: for an answer that must come, and for one that may not. */
const [PATIENCE, BRIEFLY] = [200_000, 30];
const STARTUP = serialize.startup({ user: 'postgres', options: '-c work_mem=1MB', DateStyle: 'ISO, DMY' });

const { query, parse, bind, describe, execute, close, flush, sync, copyData, copyDone, copyFail } = serialize;
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const EXCHANGES = [
  [query("SELECT 1, 'a'; SELECT * FROM t WHERE id = 2")],
  [
    parse({ text: 'SELECT $1::int + $2, $3::text' }),
    bind({ values: ['1', '2', null] }),
    describe({ type: 'P' }),
    execute(),
  ],
  [
    parse({ text: 'SELECT $1, $2', types: [23, 1700] }),
    bind({ values: [hex('00000007'), '1.5'], binary: true }),
    execute(),
  ],
  [
    parse({ text: 'SELECT $1', types: [1007] }),
    describe({ type: 'S' }),
    bind({ values: ['{1,2}'] }),
    execute(),
    flush(),
  ],
  [
    parse({ name: 's', text: 'SELECT * FROM t WHERE id < $1' }),
    bind({ statement: 's', portal: 'p', values: ['9'] }),
    execute({ portal: 'p', rows: 1 }),
    execute({ portal: 'p', rows: 5 }),
    close({ type: 'P', name: 'p' }),
    sync(),
    close({ type: 'S', name: 's' }),
  ],
  [query('BEGIN; DECLARE c CURSOR FOR TABLE t'), describe({ type: 'P', name: 'c' }), execute({ portal: 'c', rows: 2 })],
  [query("SET LOCAL client_encoding = 'SJIS'; SHOW DateStyle"), parse({ text: '' }), bind(), execute(), execute()],
  [
    query('BEGIN; COPY t FROM STDIN'),
    copyData(Buffer.from('7\tseven\n8\t')),
    copyData(Buffer.from('\\N\n')),
    copyDone(),
  ],
  [parse({ text: 'COPY t FROM STDIN CSV' }), bind(), execute(), sync(), copyData(Buffer.from('9,"x"')), copyFail('no')],
];

class Client {
  replies = [];

  constructor(cluster, port) {
    const parser = new Parser();
    this.cluster = cluster;
    this.socket = net.connect({ host: '127.0.0.1', port, noDelay: true }).on('error', () => {});
    this.socket.on('data', (bytes) => {
      // A refusal to encrypt is one bare byte.
      if (bytes.length > 1) parser.parse(bytes, (reply) => this.replies.push(reply));
    });
  }

  /** The node's time is simulated, and each turn lets it and the sockets work. */
  async until(isOver, turns) {
    for (let turn = 0; turn < turns && !isOver(); turn++) await this.cluster.sleep(0.01);
  }

  /** Gives the replies once `isOver` holds for them or the socket has closed, or else after some turns. */
  async send(chunks, isOver, turns = PATIENCE) {
    for (const chunk of chunks) {
      this.socket.write(chunk);
      if (chunks.length > 1) await this.cluster.sleep(0.01);
    }
    await this.until(() => this.socket.destroyed || isOver(this.replies), turns);
    const bug = this.replies.find(({ code }) => code === 'XX000');
    if (bug && this.cluster.bugs.length === 0) throw bug;
    return this.replies.splice(0);
  }

  /** `spoil` may change each of the three messages. */
  async logIn(turns, spoil = (bytes) => bytes) {
    const step = (bytes, number) => this.send([spoil(bytes, number)], (replies) => replies.length > 0, turns);
    await step(STARTUP, 0);
    const [challenge] = await step(serialize.sendSASLInitialResponseMessage('SCRAM-SHA-256', 'n,,n=,r=nonce'), 1);
    if (!challenge?.data) return false;
    const answer = `c=biws,${challenge.data.split(',')[0]}`;
    const signature = hmac(sha256(CLIENT_KEY), `n=,r=nonce,${challenge.data},${answer}`);
    const proof = Buffer.from(CLIENT_KEY.map((byte, i) => byte ^ signature[i])).toString('base64');
    return (await step(serialize.sendSCRAMClientFinalMessage(`${answer},p=${proof}`), 2)).some(isReady);
  }

  async leave() {
    const sessions = this.cluster.node('n1').service(Sessions);
    const isGone = () => ![...sessions.values()].some(({ client }) => client);
    this.socket.destroy();
    await this.until(isGone, PATIENCE);
    assert.ok(isGone(), 'the session outlived its client');
  }
}

const isReady = ({ name }) => name === 'readyForQuery';

/** Spoils the body, and keeps the length before it true. `at` is where that length is. */
function withSpoiltBody(random, bytes, at) {
  const spoilt = Buffer.concat([bytes.subarray(0, at + 4), mutateBytes(random, bytes.subarray(at + 4))]);
  spoilt.writeInt32BE(spoilt.length - at, at);
  return spoilt;
}

export async function wireMessages(cluster, afterwards) {
  const listener = new ClientListener(POLICY);
  const listening = Promise.all([listener.listen('127.0.0.1', 0), listener.serve(cluster.node('n1'))]);
  const admin = await cluster.connect();
  await admin.rows(`ALTER ROLE postgres PASSWORD '${makeVerifier('secret', SALT)}';
    CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, NULL)`);
  const abs = Number(await admin.value("SELECT 'abs(integer)'::regprocedure::oid"))
    .toString(16)
    .padStart(8, '0');
  const exchanges = [...EXCHANGES, [message('F', hex(`${abs} 0001 0001 0001 00000004 fffffffe 0001`))]];
  const ending = [copyFail('over'), sync(), query('ROLLBACK'), query("SELECT 'the end'")];
  const hasEnded = (replies) => replies.at(-3)?.fields?.[0] === 'the end';
  const [port] = await listening;
  let client;
  afterwards(() => listener.close());

  async function spoilLogin(random, note) {
    await client?.leave();
    client = new Client(cluster, port);
    const step = random.below(3);
    const first = random.pick([STARTUP, STARTUP, STARTUP, serialize.requestSsl(), serialize.cancel(1, 2)]);
    await client.logIn(BRIEFLY, (bytes, number) => {
      if (number !== step) return bytes;
      const valid = step === 0 ? first : bytes;
      return note(random.chance(0.8) ? withSpoiltBody(random, valid, Math.min(step, 1)) : mutateBytes(random, valid));
    });
    client.socket.destroy();
    return 'login';
  }

  return async (random, note) => {
    if (random.chance(0.05)) return spoilLogin(random, note);
    if (!client || client.socket.destroyed) {
      await client?.leave();
      client = new Client(cluster, port);
      assert.ok(await client.logIn(PATIENCE));
    }
    const messages = [...random.pick(exchanges)];
    const [at, kind] = [random.below(messages.length), random.next()];
    const losesFraming = kind < 0.03;
    if (losesFraming) messages[at] = mutateBytes(random, messages[at]);
    else if (kind < 0.2) messages.splice(at, random.below(2), random.pick(random.pick(exchanges)));
    else messages[at] = withSpoiltBody(random, messages[at], 1);
    note(messages.map((bytes) => bytes.toString('latin1')));
    const bytes = Buffer.concat([...messages, ...ending]);
    const replies = await client.send(
      random.chance(0.1) ? cutAnywhere(random, bytes) : [bytes],
      hasEnded,
      losesFraming ? BRIEFLY : PATIENCE,
    );
    const [closed, ended] = [client.socket.destroyed, hasEnded(replies)];
    if (losesFraming || !ended) client.socket.destroy();
    assert.ok(losesFraming || closed || ended, 'no answer came');
    return closed ? 'closed' : replies.some(({ name }) => name === 'error') ? 'refused' : 'accepted';
  };
}
