import type { Identity } from '../protocol.ts';
import { showAdvice, showCostliest } from './advice.ts';
import { showCluster, showFragments } from './cluster.ts';
import { byId } from './dom.ts';
import { openFaults } from './faults.ts';
import { openQueryBox } from './query.ts';
import { ask, forgetLogin, isLoggedIn, logIn } from './server.ts';

const REFRESH_MS = { cluster: 1500, statements: 10_000, advice: 60_000 };
const form = byId<HTMLFormElement>('login');

async function keepShowing(show: () => Promise<void>, everyMs = REFRESH_MS.cluster): Promise<void> {
  const isShown = !document.hidden;
  if (isShown) await show();
  setTimeout(keepShowing, isShown ? everyMs : REFRESH_MS.cluster, show, everyMs);
}

async function openConsole(): Promise<void> {
  const { user, database, node, mayCauseFaults } = await ask<Identity>('identity');
  form.reset();
  form.hidden = true;
  byId('identity').textContent = `${user} in ${database}, through ${node}`;
  byId('console').hidden = byId('logout').hidden = false;
  byId('logout').onclick = () => ask('logout').finally(forgetLogin);
  byId('recount').onclick = showFragments;
  byId('advise').onclick = () => Promise.all([showAdvice(), showCostliest()]);
  openQueryBox();
  keepShowing(showCluster);
  keepShowing(showCostliest, REFRESH_MS.statements);
  keepShowing(showAdvice, REFRESH_MS.advice);
  if (mayCauseFaults) keepShowing(openFaults(node));
}

function showLogin(error?: Error): void {
  form.hidden = false;
  form.inert = false;
  byId('login-error').textContent = error?.message ?? '';
}

form.onsubmit = (event) => {
  event.preventDefault();
  form.inert = true;
  logIn(Object.fromEntries(new FormData(form)))
    .then(openConsole)
    .catch(showLogin);
};

if (!isSecureContext) {
  // The password would cross the network as it is.
  showLogin(new Error('Logging in needs HTTPS or a loopback address. Start the node with --tls-cert and --tls-key.'));
  form.inert = true;
} else if (isLoggedIn()) openConsole().catch(showLogin);
else showLogin();
