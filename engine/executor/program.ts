import type { Catalog } from '../../catalog/schema/catalog.ts';
import { NULL_KEY } from '../../catalog/types/key.ts';
import { orderOf, type TypeId } from '../../catalog/types/type.ts';
import type { ColumnId, ColumnRef } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { outerColumnsOf } from '../algebra/walk.ts';

/** JavaScript source. It is made only of fixed text and numbered names: users' values and names go through `ref`. */
export type Code = string;

/** Loops offer the thread to others once in this many turns. */
const PACE_MASK = 4095;

/** One generated function. Each column in scope is a local variable, and `frame` and `env` are at hand. */
export class Program {
  /** Runs once, at the start of each execution. */
  readonly setup: Code[] = [];
  readonly #refs = new Map<unknown, Code>();
  readonly #variables: Code[] = [];
  readonly #columns = new Map<ColumnId, Code>();
  #names = 0;

  constructor(readonly catalog: Catalog) {}

  /** A name for a value that the function closes over. */
  ref(value: unknown): Code {
    if (Object.is(value, -0)) return '(-0)';
    const name = this.#refs.get(value) ?? this.name('r');
    this.#refs.set(value, name);
    return name;
  }

  name(prefix: string): Code {
    return `${prefix}${this.#names++}`;
  }

  /** A variable that an expression may assign to. */
  variable(): Code {
    const name = this.name('t');
    this.#variables.push(name);
    return name;
  }

  /** Evaluates `code` once for each execution. */
  hoist(code: Code): Code {
    const name = this.name('h');
    this.setup.push(`const ${name} = ${code};`);
    return name;
  }

  column(id: ColumnId): Code {
    const name = this.#columns.get(id) ?? this.hoist(`frame.outer[${id}]`);
    this.#columns.set(id, name);
    return name;
  }

  bind(column: ColumnRef, name: Code): void {
    this.#columns.set(column.id, name);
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
      const name = this.#columns.get(id);
      return name ? `frame.outer[${id}] = ${name}` : [];
    });
    return `(${[...stores, call]})`;
  }

  /** For the body of any loop that could run long. */
  pace(): Code {
    return `if ((++turns & ${PACE_MASK}) === 0) { const pause = frame.control.pace(); if (pause) yield pause; }`;
  }

  /** Something that `===` and Map find equal exactly for equal values, NULL included. `value` is a name. */
  identity(type: TypeId, value: Code): Code {
    const { identity } = orderOf(this.catalog.type(type), 'equality');
    return identity ? `(${value} === null ? null : ${this.ref(identity)}(${value}))` : value;
  }

  /** The same for several values together. */
  hashKey(types: readonly TypeId[], values: readonly Code[]): Code {
    if (types.length === 1) return this.identity(types[0] as TypeId, values[0] as Code);
    const parts = types.map((type, i) => {
      const { key } = orderOf(this.catalog.type(type), 'equality');
      return `(${values[i]} === null ? ${this.ref(NULL_KEY)} : ${this.ref(key)}(${values[i]}))`;
    });
    return parts.join(' + ') || '0';
  }

  build<F>(keyword: 'function' | 'function*', parameters: Code, body: Code): F {
    const source = `'use strict'; const [${[...this.#refs.values()]}] = refs;
      return ${keyword} (${parameters}) {
        const env = frame.env; let ${['turns = 0', ...this.#variables]};
        ${this.setup.join('\n')}
        ${body}
      };`;
    return new Function('refs', source)([...this.#refs.keys()]);
  }
}
