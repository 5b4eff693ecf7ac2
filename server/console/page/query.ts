// The query box, and its answer with whatever is doubtful marked.
import type { Answer, Outcome } from '../protocol.ts';
import { byId, type Child, counted, html, note, table } from './dom.ts';
import { drawPlan } from './plan.ts';
import { ask } from './server.ts';

const BOUND_SIGNS = { lower: '≥ ', upper: '≤ ' };

function grid({ columns, rows, exact, label }: Answer): HTMLTableElement {
  const isDoubtful = (name = '') => label?.nonCredible.includes(name) ?? false;
  const mayBeExtra = label?.cardinality === 'phantom' || label?.cardinality === 'indeterminate';
  const isExact = (row: number) => exact?.[row] ?? !(mayBeExtra || columns.some(isDoubtful));
  const cell = (value: string | null, name: string, row: number): Child => {
    if (value === null) return html('span', { className: 'faint' }, 'NULL');
    const bound = !isExact(row) && isDoubtful(name) && label?.bounds[name];
    return `${(bound && BOUND_SIGNS[bound]) || ''}${value}`;
  };
  const verdict = (row: number) => (label ? [isExact(row) ? 'exact' : 'doubtful'] : []);
  const result = table(
    [...columns.map((name) => (isDoubtful(name) ? `${name} (doubtful)` : name)), ...(label ? [''] : [])],
    rows.map((row, at) => [...row.map((value, i) => cell(value, columns[i] ?? '', at)), ...verdict(at)]),
  );
  for (const [at, { cells }] of [...result.rows].entries()) {
    for (const [i, element] of [...cells].entries()) {
      const name = columns[i];
      const marked = at === 0 ? isDoubtful(name) : !isExact(at - 1) && (mayBeExtra || !name || isDoubtful(name));
      if (label && marked) element.className = 'doubtful';
    }
  }
  return result;
}

function report({ answer, error, notices, ms }: Outcome): Child[] {
  const parts: Child[] = notices.map((notice) => note('notice', notice));
  if (error) {
    const lines = [`ERROR ${error.code}: ${error.message}`, error.detail, error.hint];
    parts.push(note('error', lines.filter(Boolean).join('\n')));
  }
  if (!answer) return parts;
  const { columns, rows, rowCount, tag } = answer;
  const cut = rows.length < rowCount ? `, of which the first ${counted(rows.length, 'row')} shown` : '';
  return [...parts, ...(columns.length > 0 ? [grid(answer)] : []), note('faint', `${tag}${cut} · ${ms.toFixed(1)} ms`)];
}

export function openQueryBox(): void {
  const box = byId<HTMLTextAreaElement>('sql');
  const [result, planPanel] = [byId('result'), byId('plan-panel')];
  let planned = '';

  function setBusy(busy: boolean): void {
    for (const id of ['run', 'explain', 'analyze']) byId<HTMLButtonElement>(id).disabled = busy;
    byId<HTMLButtonElement>('stop').disabled = !busy;
  }

  async function run(explain?: 'plan' | 'analyze'): Promise<void> {
    const [sql, stopper] = [box.value, new AbortController()];
    byId('stop').onclick = () => stopper.abort();
    setBusy(true);
    result.replaceChildren();
    planPanel.hidden ||= !!explain || sql !== planned;
    try {
      const partial = byId<HTMLInputElement>('partial').checked;
      const outcome = await ask<Outcome>('query', { sql, partial, explain }, stopper.signal);
      const plan = explain && outcome.answer?.rows[0]?.[0];
      result.replaceChildren(...report(plan ? { ...outcome, answer: undefined } : outcome));
      if (!plan) return;
      byId('plan').replaceChildren(...drawPlan(plan));
      planned = sql;
      planPanel.hidden = false;
    } catch (error) {
      result.replaceChildren(note('error', (error as Error).message));
    } finally {
      setBusy(false);
    }
  }

  byId('run').onclick = () => run();
  byId('explain').onclick = () => run('plan');
  byId('analyze').onclick = () => run('analyze');
  box.onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === 'Enter' && (ctrlKey || metaKey)) byId('run').click();
  };
}
