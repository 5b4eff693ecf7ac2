// The lab's buttons.
import { button, byId, type Child, fill, group, html, note, table } from './dom.ts';
import { ask } from './server.ts';

const ACTIONS: Readonly<Record<string, readonly string[]>> = {
  running: ['Kill', 'Pause', 'Isolate'],
  paused: ['Kill', 'Resume'],
  isolated: ['Kill', 'Heal'],
  dead: ['Start'],
};

const askLab = async (fields: object) => (await ask<{ message: string }>('lab', fields)).message;

function offerLinkEnds(names: string[]): void {
  for (const [i, list] of byId('link').querySelectorAll('select').entries()) {
    if (list.length !== names.length)
      list.replaceChildren(...names.map((name, at) => new Option(name, name, false, at === i)));
  }
}

/** Gives what brings the panel up to date. `home` serves this page, so a fault there could not be undone from it. */
export function openFaults(home: string): () => Promise<void> {
  async function faults(): Promise<Child[]> {
    const lines = (await askLab({ command: 'status' })).split('\n').map((line) => line.split('\t'));
    const nodes = lines.filter((fields) => fields.length > 1);
    offerLinkEnds(nodes.map(([name = '']) => name));
    const rows = nodes.map(([node = '', state = '']) => [
      node,
      state,
      node === home && state === 'running'
        ? html('span', { className: 'faint' }, 'serves this page')
        : group(ACTIONS[state]?.map((label) => button(label, () => act({ command: label.toLowerCase(), node }))) ?? []),
    ]);
    return [
      table([], rows),
      ...lines.filter((fields) => fields.length === 1).map(([link = '']) => note('faint', link)),
    ];
  }
  const show = () => fill('faults', faults);
  async function act(fields: object): Promise<void> {
    await fill('lab-message', () => askLab(fields).then(() => []));
    await show();
  }

  byId('lab').hidden = false;
  byId('add-node').onclick = () => act({ command: 'add' });
  byId('link').onsubmit = (event) => {
    event.preventDefault();
    const { node, other, delay, bandwidth } = Object.fromEntries(new FormData(byId<HTMLFormElement>('link')));
    act({ command: 'link', node, other, delay: Number(delay), bandwidth: Number(bandwidth) });
  };
  return show;
}
