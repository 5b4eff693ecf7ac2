// Draws EXPLAIN's JSON as a tree. Rows flow upwards, along lines that are as thick as the rows are many.
import { type Child, counted, note, size, svg } from './dom.ts';

interface Step {
  readonly 'Node Type': string;
  readonly Nodes: readonly string[];
  readonly Plans?: readonly Step[];
  readonly 'Plan Rows': number;
  readonly 'Rows by Node'?: Readonly<Record<string, number>>;
  readonly 'Shipped Bytes'?: number;
  readonly [property: string]: unknown;
}

const [WIDTH, HEIGHT, COLUMN, LEVEL] = [190, 38, 210, 68];
const SUBJECTS = ['Relation Name', 'Fragments', 'Partition Key', 'Hash Cond', 'Group Key', 'Sort Key', 'Filter'];

const clipped = (text: string): string => (text.length > 29 ? `${text.slice(0, 28)}…` : text);

function box(step: Step, x: number, y: number): SVGElement {
  const { Plans: _, ...properties } = step;
  const subject = SUBJECTS.map((name) => step[name]).find(Boolean);
  const everything = Object.entries(properties).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const line = (className: string, below: number, text: string) =>
    svg('text', { class: className, x, y: y + below, 'text-anchor': 'middle' }, clipped(text));
  return svg(
    'g',
    {},
    svg('title', {}, everything.join('\n')),
    svg('rect', { class: 'step', x: x - WIDTH / 2, y, width: WIDTH, height: HEIGHT, rx: 5 }),
    line('step-name', 16, `${step['Node Type']} · ${step.Nodes.join(' ')}`),
    line('step-detail', 30, `${subject ?? ''}`),
  );
}

/** From `step`, whose top is at (`x`, `y`), up to its parent. */
function flow(step: Step, parent: Step, x: number, y: number, parentX: number): SVGElement[] {
  const actual = step['Rows by Node'];
  const rows = actual ? Object.values(actual).reduce((sum, count) => sum + count, 0) : step['Plan Rows'];
  const crosses = /^(Repartition|Broadcast)/.test(parent['Node Type']) || `${step.Nodes}` !== `${parent.Nodes}`;
  const bytes = crosses && parent['Shipped Bytes'];
  const top = y - LEVEL + HEIGHT;
  const middle = (y + top) / 2;
  const label = `${actual ? '' : '~'}${counted(rows, 'row')}${bytes ? `, ${size(bytes)}` : ''}`;
  return [
    svg('path', {
      class: crosses ? 'flow shipped' : 'flow',
      d: `M${x} ${y}C${x} ${middle} ${parentX} ${middle} ${parentX} ${top}`,
      'stroke-width': 1.5 + 1.5 * Math.log10(rows + 1),
    }),
    svg('text', { x: x + (x < parentX ? -9 : 9), y: y - 6, 'text-anchor': x < parentX ? 'end' : 'start' }, label),
  ];
}

export function drawPlan(json: string): Child[] {
  const shapes: SVGElement[] = [];
  let [leaves, deepest] = [0, 0];
  /** Gives the step's middle. */
  function place(step: Step, depth: number): number {
    const children = step.Plans ?? [];
    const below = children.map((child) => place(child, depth + 1));
    const x = below.length > 0 ? (Math.min(...below) + Math.max(...below)) / 2 : (leaves++ + 0.5) * COLUMN + 30;
    for (const [i, child] of children.entries())
      shapes.push(...flow(child, step, below[i] ?? x, (depth + 1) * LEVEL, x));
    shapes.push(box(step, x, depth * LEVEL));
    deepest = Math.max(deepest, depth);
    return x;
  }
  place(JSON.parse(json)[0].Plan, 0);
  const extent = { width: leaves * COLUMN + 60, height: deepest * LEVEL + HEIGHT + 1 };
  return [
    svg('svg', { class: 'plan', role: 'img', 'aria-label': 'The plan', ...extent }, ...shapes),
    note('faint', 'Rows flow upwards. Orange lines cross between nodes, and ~ marks an estimate.'),
  ];
}
