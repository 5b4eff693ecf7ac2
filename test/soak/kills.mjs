// The bank through 200 SIGKILLs on one node, and 200 on three: half with backups to fail over to, and half without.
import { bankOnKilledLab, bankOnKilledServer } from '../support/kills.mjs';

const KILLS = Number(process.env.KILLS ?? 200);
const report = (what, { acknowledged, audits, errors }) =>
  console.log(`${what}: ${acknowledged.size} transfers, ${audits} audits, errors ${JSON.stringify(errors)}`);

await Promise.all([
  bankOnKilledServer(KILLS).then((bank) => report(`one node, ${KILLS} kills`, bank)),
  ...[1, 2].map(async (copies) =>
    report(
      `three nodes, copies = ${copies}, ${KILLS / 2} kills`,
      await bankOnKilledLab(KILLS / 2, `fragments = 6, copies = ${copies}`),
    ),
  ),
]);
