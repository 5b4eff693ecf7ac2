// What an experiment is given and gives, and the ways of measuring that they share.
import type pg from 'pg';
import type { ScratchLab } from '../lab/scratch.ts';
import type { Panel } from './chart.ts';

export interface Bench extends ScratchLab {
  /** To n1. The database is empty. */
  readonly client: pg.Client;
  /** Multiplies the rows and the running time. */
  readonly size: number;
}

export interface Findings {
  /** What was run, in a sentence or two. */
  readonly setup: string;
  readonly headings: readonly string[];
  readonly rows: readonly (readonly (string | number)[])[];
  readonly panels: readonly Panel[];
}

export interface Experiment {
  readonly title: string;
  readonly nodes: number;
  run(bench: Bench): Promise<Findings>;
}

export const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;

/** In milliseconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function valueFrom(client: pg.Client, text: string): Promise<string> {
  return (await client.query({ text, rowMode: 'array' })).rows[0]?.[0];
}

export const firstNodes = (count: number): string => Array.from({ length: count }, (_, i) => `n${i + 1}`).join();

/** At least one, and fewer in a small run. */
export const repeats = ({ size }: Bench, usual: number): number => Math.ceil(usual * Math.min(1, size));

/** Three digits are more than any timing here is good for. */
export const shown = (value: number): string =>
  value.toLocaleString('en', Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

/** A figure is worth nothing if the answer behind it was wrong. */
export function checkAnswer(what: string, found: unknown, expected: unknown): void {
  if (`${found}` !== `${expected}`) throw new Error(`${what} gave ${found}, and should have given ${expected}`);
}
