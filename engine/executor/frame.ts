import type { Env } from '../../catalog/env.ts';
import type { Fragment } from '../../catalog/schema/placement.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { ReadView } from '../../storage/store/tree.ts';
import type { Stream } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import type { Statement } from '../session/statement.ts';
import type { Control } from './control.ts';
import type { Errand } from './site.ts';

/** A compiled plan. It holds no state of its own, so many executions can share it. */
export type Runner = (frame: Frame) => Stream;

type Site = Pick<Errand, 'position' | 'scope'>;

/** One execution of a plan, on one node. */
export class Frame {
  #memo: Map<unknown, unknown> | undefined;

  constructor(
    readonly node: Node,
    /** On the client's node this is the `Statement`. */
    readonly env: Env,
    readonly view: ReadView,
    readonly control: Control,
    readonly params: Row,
    /** By column id: the current values of enclosing queries' columns. */
    readonly outer: Record<number, Value> = {},
    /** Set below a gather. */
    readonly fragment?: Fragment,
    /** Set below a gather or dispatch whose subplan joins. */
    readonly site?: Site,
  ) {}

  static of(statement: Statement, params: Row): Frame {
    return new Frame(statement.node, statement, statement.view, statement.session.control, params);
  }

  /** For expressions over a given row, which need no node. Without a `control` they must not be paced. */
  static bare(env: Env, control?: Pick<Control, 'pace'>): Frame {
    return { env, params: [], control } as unknown as Frame;
  }

  /** Only for operators that never leave the client's node. */
  get statement(): Statement {
    return this.env as Statement;
  }

  /** Results that hold for the whole execution, such as that of an uncorrelated subquery. */
  get memo(): Map<unknown, unknown> {
    this.#memo ??= new Map();
    return this.#memo;
  }

  /** Sites take turns on the thread, so each has outer columns of its own. */
  at(site: Site, fragment?: Fragment): Frame {
    return new Frame(this.node, this.env, this.view, this.control, this.params, { ...this.outer }, fragment, site);
  }

  under(control: Control): Frame {
    return new Frame(this.node, this.env, this.view, control, this.params, this.outer, this.fragment, this.site);
  }

  seeing(view: ReadView): Frame {
    return new Frame(this.node, this.env, view, this.control, this.params, this.outer, this.fragment, this.site);
  }

  forFragment(fragment: Fragment): Frame {
    return new Frame(this.node, this.env, this.view, this.control, this.params, this.outer, fragment);
  }
}
