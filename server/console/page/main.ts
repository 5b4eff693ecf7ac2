import type { Identity } from '../protocol.ts';
import { showCluster, showFragments } from './cluster.ts';
import { byId } from './dom.ts';
import { openFaults } from './faults.ts';
import { openQueryBox } from './query.ts';
import { ask, forgetLogin, isLoggedIn, logIn } from './server.ts';

const REFRESH_MS = 1500;
const form = byId<HTMLFormElement>('login');

async function keepShowing(show: () => Promise<void>): Promise<void> {
  if (!document.hidden) await show();
  setTimeout(keepShowing, REFRESH_MS, show);
}

async function openConsole(): Promise<void> {
  const { user, database, node, mayCauseFaults } = await ask<Identity>('identity');
  form.reset();
  form.hidden = true;
  byId('identity').textContent = `${user} in ${database}, through ${node}`;
  byId('console').hidden = byId('logout').hidden = false;
  byId('logout').onclick = () => ask('logout').finally(forgetLogin);
  byId('recount').onclick = showFragments;
  openQueryBox();
  keepShowing(showCluster);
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

if (isLoggedIn()) openConsole().catch(showLogin);
else showLogin();
