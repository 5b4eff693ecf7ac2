import { LRUCache } from 'lru-cache';
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';

import { orderOf, type TypeId } from '../../catalog/types/type.ts';
import type { ColumnId, ColumnRef, Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { outerColumnsOf } from '../algebra/walk.ts';
import { Kernel, Locals, type Range, STEP_ROWS, STEP_TURNS } from './kernel.ts';
import type { Coded } from './per-word.ts';

/** JavaScript source. It is made only of fixed text and numbered names: users' values and names go through `ref`. */
export type Code = string;

/** `expressionCode`, as it is handed to the files that compile some kinds of expression for it. */
export type CodeOf = (program: Program, expr: Expr) => Code;

/**
 * Plans that differ only in their constants or tables have the same source. Sharing its function saves compiling it,
 * and lets a statement that is new start on code that V8 has already optimized.
 */
const makers = new LRUCache<Code, (refs: unknown[]) => unknown>({
  maxSize: 4_000_000,
  sizeCalculation: (_, source) => source.length,
  memoMethod: (source) => new Function('refs', source) as (refs: unknown[]) => unknown,
});

/** Runs `source`, the body of a function of `refs`. */
export const instantiate = <F>(source: Code, refs: unknown[]): F => makers.memo(source)(refs) as F;

/** How generated code gets at a column. */
export interface Binding {
  /** Cheap and free of effects, so that it may be repeated. */
  readonly code: Code;
  /** For a numeric whose scale is known: see `scaled.ts`. */
  readonly scaled?: { readonly units: Code; readonly scale: number };
  /** For a column whose values are numbered: see `per-word.ts`. */
  readonly coded?: Coded;
}

/** One generated function, in which `frame` and `env` are at hand. */
export class Program {
  /** Runs once, at the start of each execution. */
  readonly setup: Code[] = [];
  /** False for a plain function, which cannot yield. */
  mayPause = true;
  /** Set while making code that runs again for each row of a lateral join, with new hash tables each time. */
  repeats = false;
  readonly #refs = new Map<unknown, Code>();
  readonly #values = new Map<Code, unknown>();
  readonly #columns = new Map<ColumnId, Binding>();
  readonly #definitions: Code[] = [];
  readonly #outermost = new Locals();
  #kernel: Kernel | undefined;
  #names = 0;

  constructor(
    readonly catalog: Catalog,
    /** Whether a hash join may be fused here. It must not if its overflow could not be met by starting again. */
    public fuses: (join: Plan) => boolean = () => false,
  ) {}

  /** A name for a value that the function closes over. */
  ref(value: unknown): Code {
    const name = this.#refs.get(value) ?? this.name('r');
    this.#refs.set(value, name);
    this.#values.set(name, value);
    return name;
  }

  /** Each use has a name of its own, so that the source does not depend on which constants happen to be equal. */
  constant(value: unknown): Code {
    if (value === null) return 'null';
    const name = this.name('r');
    this.#values.set(name, value);
    return this.isInKernel ? this.inKernel(name) : name;
  }

  name(prefix: string): Code {
    return `${prefix}${this.#names++}`;
  }

  /** A variable that an expression may assign to. */
  variable(): Code {
    const name = this.name('t');
    this.#locals.variables.push(name);
    return name;
  }

  /** Evaluates `code` once for each execution. */
  hoist(code: Code): Code {
    const name = this.name('h');
    this.setup.push(`const ${name} = ${code};`);
    return name;
  }

  binding(id: ColumnId): Binding {
    const binding = this.#columns.get(id) ?? { code: this.hoist(`frame.outer[${id}]`) };
    this.#columns.set(id, binding);
    return binding;
  }

  column(id: ColumnId): Code {
    return this.binding(id).code;
  }

  bind(column: ColumnRef, code: Code): void {
    this.rebind(column.id, { code });
  }

  rebind(id: ColumnId, binding: Binding): void {
    this.#columns.set(id, binding);
  }

  /** Like `binding`, without taking an unknown column for an outer one. */
  codedBinding(id: ColumnId): Binding['coded'] {
    return this.isInKernel ? this.#columns.get(id)?.coded : undefined;
  }

  get isInKernel(): boolean {
    return this.#kernel !== undefined;
  }

  get #locals(): Locals {
    return this.#kernel ?? this.#outermost;
  }

  /** A loop over a range, as a kernel: see `kernel.ts`. */
  kernel(range: Range, body: () => Code): Code {
    const [outer, kernel] = [this.#kernel, new Kernel(this.name('kernel'))];
    this.#kernel = kernel;
    const each = body();
    this.#kernel = outer;
    const isGlobal = (name: Code) => this.#values.has(name) || name.startsWith('label');
    const { definitions, loop } = kernel.finish(range, each, isGlobal, (label) => this.leave(label));
    this.#definitions.push(definitions);
    return loop;
  }

  /** Evaluates `code` once for each call of the current kernel. */
  inKernel(code: Code): Code {
    const name = this.name('v');
    must(this.#kernel).prelude.push(`const ${name} = ${code};`);
    return name;
  }

  /** For code that yields, and may as well run a few rows later. It must read no column. */
  soon(code: Code): Code {
    return this.#kernel?.postponable(code, this.name('due')) ?? `{ ${code} }`;
  }

  /** An expression that offers the thread to others, at once or after the current row. */
  pauseSoon(): Code {
    const pause = this.variable();
    const code = `(${pause} = frame.control.pace()) && (yield ${pause})`;
    return this.#kernel?.relaxed(code) ?? code;
  }

  label(): Code {
    const label = this.name('label');
    this.#locals.labels.add(label);
    return label;
  }

  /** Breaks out of a labelled block, even from inside a kernel. */
  leave(label: Code): Code {
    if (this.#locals.labels.has(label)) return `break ${label};`;
    must(this.#kernel).exits.add(label);
    return `{ exit = '${label}'; break kernel; }`;
  }

  /** Brings columns into scope, with the given values. */
  declare(columns: readonly ColumnRef[], valueAt: (position: number) => Code): Code {
    const values = columns.map((_, i) => valueAt(i));
    const names = columns.map((column) => {
      const name = this.name('c');
      this.bind(column, name);
      return name;
    });
    return names.map((name, i) => `const ${name} = ${values[i]};`).join(' ');
  }

  row(columns: readonly ColumnRef[]): Code {
    return `[${columns.map(({ id }) => this.column(id))}]`;
  }

  /** Evaluates `call`, which runs a separately compiled plan, after handing over the columns that it reads. */
  withOuter(plan: Plan, call: Code): Code {
    const stores = [...outerColumnsOf(plan)].flatMap((id) => {
      const name = this.#columns.get(id)?.code;
      return name ? `frame.outer[${id}] = ${name}` : [];
    });
    return `(${[...stores, call]})`;
  }

  /** For the body of any loop that could run long. `most` bounds its turns, if that is known outside any kernel. */
  pace(most?: Code): Code {
    const mask = (this.#kernel ? STEP_TURNS : STEP_ROWS) - 1;
    const code = `if ((++turns & ${mask}) === 0) { const pause = frame.control.pace(); if (pause) yield pause; }`;
    return most && this.#kernel ? this.#kernel.bounded(code, most) : code;
  }

  /** Something that `===` and Map find equal exactly for equal values, NULL included. `value` is a name. */
  identity(type: TypeId, value: Code): Code {
    const { identity } = orderOf(this.catalog.type(type), 'equality');
    return identity ? `(${value} === null ? null : ${this.ref(identity)}(${value}))` : value;
  }

  build<F>(keyword: 'function' | 'function*', parameters: Code, body: Code): F {
    const source = `'use strict'; var ${['_', ...[...this.#values.keys()].map((name, i) => `${name} = refs[${i}]`)]};
      ${this.#definitions.join('\n')}
      return ${keyword} (${parameters}) {
        const env = frame.env; let ${['turns = 0', ...this.#outermost.variables]};
        ${this.setup.join('\n')}
        ${body}
      };`;
    const refs = [...this.#values.values()];
    // V8 optimizes a function that has been made only once for that closure alone, and a new plan would start afresh.
    if (this.#definitions.length > 0) instantiate(source, refs);
    return instantiate(source, refs);
  }
}
