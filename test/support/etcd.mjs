// Real etcd members on loopback.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { eventually, freePort, has, scratchFolder } from './servers.mjs';

export const hasEtcd = () => has('etcd') && has('etcdctl');

/** An authority, and a certificate for 127.0.0.1 that serves both ends of a connection. Gives their paths. */
export function makeCertificates(folder) {
  const [ca, caKey, cert, key] = ['ca.pem', 'ca.key', 'cert.pem', 'cert.key'].map((name) => path.join(folder, name));
  const request = (...args) =>
    execFileSync(
      'openssl',
      ['req', '-x509', '-nodes', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', ...args],
      {
        stdio: 'ignore',
      },
    );
  request('-subj', '/CN=authority', '-keyout', caKey, '-out', ca);
  const extensions = ['-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost', '-addext', 'basicConstraints=CA:FALSE'];
  request('-subj', '/CN=member', '-keyout', key, '-out', cert, '-CA', ca, '-CAkey', caKey, ...extensions);
  return { ca, cert, key };
}

/** With `tls`, as `makeCertificates` gives it, clients must show a certificate too. */
export async function startEtcd({ size = 1, tls } = {}) {
  const data = scratchFolder();
  const members = [];
  for (let i = 0; i < size; i++) {
    const url = tls ? `https://localhost:${await freePort()}` : `http://127.0.0.1:${await freePort()}`;
    members.push({ name: `m${i}`, url, peer: `http://127.0.0.1:${await freePort()}` });
  }
  const urls = members.map(({ url }) => url).join();
  const secure = tls ? [`--cacert=${tls.ca}`, `--cert=${tls.cert}`, `--key=${tls.key}`] : [];
  const control = (...args) =>
    execFileSync('etcdctl', [`--endpoints=${urls}`, '--dial-timeout=3s', ...secure, ...args], {
      stdio: 'pipe',
    }).toString();

  for (const member of members) {
    const flags = {
      name: member.name,
      'data-dir': path.join(data, member.name),
      'listen-client-urls': member.url,
      'advertise-client-urls': member.url,
      'listen-peer-urls': member.peer,
      'initial-advertise-peer-urls': member.peer,
      'initial-cluster': members.map(({ name, peer }) => `${name}=${peer}`).join(),
      ...(tls && { 'cert-file': tls.cert, 'key-file': tls.key, 'trusted-ca-file': tls.ca, 'client-cert-auth': true }),
    };
    member.start = () => {
      const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
      const child = spawn('etcd', args, { env: { ...process.env, ETCD_UNSUPPORTED_ARCH: 'arm64' }, stdio: 'ignore' });
      const [exited, kill] = [once(child, 'exit'), () => child.kill('SIGKILL')];
      process.once('exit', kill);
      member.kill = () => {
        process.off('exit', kill);
        kill();
        return exited;
      };
    };
    member.start();
  }
  await eventually(() => control('put', 'ready', 'yes'));
  return {
    urls,
    members,
    control,
    healthy: () => eventually(() => control('endpoint', 'health') !== undefined),
    leader() {
      const statuses = JSON.parse(control('endpoint', 'status', '-w', 'json'));
      const { Endpoint } = statuses.find(({ Status }) => Status.leader === Status.header.member_id);
      return members.find(({ url }) => url === Endpoint);
    },
    async remove() {
      await Promise.all(members.map((member) => member.kill()));
      fs.rmSync(data, { recursive: true, force: true });
    },
  };
}
