// A physical plan as a tree of operators that a person can read, each with the nodes that run it.
import { unreachable } from '../../catalog/errors.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import type { Row, TypeId } from '../../catalog/types/type.ts';
import { deparse } from '../algebra/deparse.ts';
import { and, argsOf, type ColumnRef, compare, type Expr, type Subquery } from '../algebra/expression.ts';
import { type Plan, type PlanOf, passesThrough, type SortKey } from '../algebra/plan.ts';
import { outerColumnsOf, outputOf, partsOf } from '../algebra/walk.ts';
import { readsVectors } from '../columns/policy.ts';
import { Frame } from '../executor/frame.ts';
import { fragmentPruner } from '../executor/site-runner.ts';
import { isEmpty } from '../optimizer/facts.ts';
import type { Statement } from '../session/statement.ts';
import { foreignTitle } from '../sources/explain.ts';

type Properties = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

interface Heading {
  /** PostgreSQL's "Node Type", where it has one. */
  readonly type: string;
  /** Its line, if that says more than `type`. Further lines are details. */
  readonly title?: string;
  /** Under the names that PostgreSQL's JSON has for them. */
  readonly properties?: Properties;
}

export interface Operator extends Heading {
  readonly plan: Plan;
  readonly nodes: readonly NodeName[];
  /** The id of the `measure` above it. */
  readonly measure?: number;
  readonly relationship?: 'Outer' | 'Inner' | 'Member' | 'SubPlan';
  readonly output: readonly string[];
  readonly types: readonly TypeId[];
  readonly children: readonly Operator[];
}

const JOIN_METHODS = { merge: 'Merge', hash: 'Hash', loop: 'Nested Loop', batch: 'Batched Nested Loop' } as const;
const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);
const withColon = (name: string, text: string | undefined): string => (text ? `${name}: ${text}` : name);

const subqueriesIn = (expr: Expr): Subquery[] => [
  ...(expr.kind === 'subquery' ? [expr] : []),
  ...argsOf(expr).flatMap(subqueriesIn),
];

class Describer {
  /** Columns are shown as the expressions that they were computed from. */
  readonly #computed = new Map<number, string>();

  constructor(
    private readonly statement: Statement,
    private readonly params: Row,
  ) {}

  readonly #text = (expr: Expr): string =>
    deparse(this.statement, expr, {
      column: (ref: ColumnRef) => this.#computed.get(ref.id) ?? (ref.qualifier && `${ref.qualifier}.${ref.name}`),
    });

  #list(expressions: readonly Expr[]): string[] {
    return expressions.map(this.#text);
  }

  #keys(keys: readonly SortKey[]): string[] {
    return keys.map((key) => this.#text(key.column) + (key.descending ? ' DESC' : ''));
  }

  noteComputed(plan: Plan): void {
    const { inputs, expressions } = partsOf(plan);
    for (const input of [...inputs, ...expressions.flatMap(subqueriesIn).map((subquery) => subquery.plan)])
      this.noteComputed(input);
    const note = (id: number, text: string) => this.#computed.set(id, text);
    const assignments = plan.kind === 'project' ? plan.columns : plan.kind === 'aggregate' ? plan.groups : [];
    for (const assignment of assignments)
      if (!passesThrough(assignment)) note(assignment.column.id, this.#text(assignment.value));
    for (const { column, fn, args } of plan.kind === 'aggregate' ? plan.aggregates : [])
      note(column.id, `${this.statement.catalog.function(fn).name}(${this.#list(args).join(', ') || '*'})`);
  }

  /** Bounds that depend on an outer row can reach any fragment. */
  #positions(plan: PlanOf<'gather'>): readonly number[] {
    const varies =
      plan.colocated || outerColumnsOf({ ...plan, input: { kind: 'values', columns: [], rows: [] } }).size > 0;
    return varies
      ? [...plan.fragments.keys()]
      : fragmentPruner(this.statement.catalog, plan)(Frame.of(this.statement, this.params));
  }

  #nodesBelow(plan: Plan, nodes: readonly NodeName[]): readonly NodeName[] {
    const { map, name } = this.statement.node;
    if (plan.kind === 'exchange' && plan.fromHome) return [name];
    if (plan.kind === 'dispatch') return plan.nodes;
    if (plan.kind !== 'gather') return nodes;
    const holders = plan.fragments.map(({ store }) => map.primaryOf(store));
    if (plan.distribution.kind === 'replicated' && nodes.every((one) => holders.includes(one))) return nodes;
    return [...new Set(this.#positions(plan).map((position) => holders[position] as NodeName))];
  }

  describe(
    plan: Plan,
    nodes: readonly NodeName[],
    relationship?: Operator['relationship'],
    measure?: number,
  ): Operator {
    if (plan.kind === 'measure') return this.describe(plan.input, nodes, relationship, plan.id);
    const { inputs, expressions } = partsOf(plan);
    const subplans = expressions
      .flatMap(subqueriesIn)
      .map((subquery) => this.describe(subquery.plan, nodes, 'SubPlan'));
    const output = this.#list(outputOf(plan));
    const types = outputOf(plan).map(({ type }) => type);
    if (plan.kind === 'project') {
      const below = this.describe(plan.input, nodes, relationship);
      return { ...below, output, types, children: [...below.children, ...subplans] };
    }
    const below = this.#nodesBelow(plan, nodes);
    const roleOf = (i: number) =>
      plan.kind === 'join' && i === 1 ? 'Inner' : plan.kind === 'join' || inputs.length === 1 ? 'Outer' : 'Member';
    let children = inputs.map((input, i) => this.describe(input, below, roleOf(i)));
    // An exchange's senders are the sites of its input, which is no step of its own.
    if (plan.kind === 'exchange' && !plan.fromHome) children = children.flatMap((senders) => senders.children);
    return {
      ...this.#heading(plan),
      plan,
      nodes,
      measure,
      relationship,
      output,
      types,
      children: [...children, ...subplans],
    };
  }

  #heading(plan: Exclude<Plan, { kind: 'project' | 'measure' }>): Heading {
    const { catalog } = this.statement;
    const probe = 'bits' in plan && plan.bits ? this.#list(plan.bits.keys) : undefined;
    const filtered = probe ? `, by bit vector on ${probe.join(', ')}` : '';
    switch (plan.kind) {
      case 'scan': {
        const relation = catalog.find(plan.relation);
        const type = relation?.kind === 'foreignTable' ? 'Foreign Scan' : 'Seq Scan';
        return {
          type,
          title: `${type} on ${relation?.name}`,
          properties: { 'Relation Name': relation?.name, Alias: plan.alias },
        };
      }
      case 'fragmentScan':
        return scanHeading(plan);
      case 'gather': {
        const type = plan.colocated ? 'Colocated' : plan.order.length > 0 ? 'Gather Merge' : 'Gather';
        const count = `${this.#positions(plan).length} of ${plan.fragments.length} fragments`;
        return {
          type,
          title: plan.colocated
            ? type
            : `${type}: ${count}${plan.sharedBy ? `, shared by ${plan.sharedBy} nodes` : ''}${filtered}`,
          properties: { Fragments: count, 'Bit Vector Key': probe },
        };
      }
      case 'dispatch': {
        const type = plan.order.length > 0 ? 'Gather Merge' : 'Gather';
        const { length } = plan.nodes;
        return {
          type,
          title: `${type}: ${length} node${length === 1 ? '' : 's'}${filtered}`,
          properties: { 'Bit Vector Key': probe },
        };
      }
      case 'exchange': {
        const key = plan.route && this.#list(plan.route.columns);
        const type = key ? 'Repartition' : 'Broadcast';
        return {
          type,
          title: withColon(type, key?.join(', ')) + filtered,
          properties: { 'Partition Key': key, 'Bit Vector Key': probe },
        };
      }
      case 'bitVector':
        return { type: 'Bit Vector', title: `Bit Vector: ${this.#list(plan.keys).join(', ')}` };
      case 'foreign':
        return { type: 'Foreign Scan', title: foreignTitle(this.statement, plan) };
      case 'values':
        if (isEmpty(plan))
          return { type: 'Result', title: 'Result: no rows', properties: { 'One-Time Filter': 'false' } };
        return { type: plan.columns.length === 0 ? 'Result' : 'Values Scan' };
      case 'functionScan':
        return {
          type: 'Function Scan',
          title: `Function Scan: ${this.#list(plan.calls.map(({ call }) => call)).join(', ')}`,
        };
      case 'filter': {
        const condition = this.#text(and(plan.conjuncts));
        return { type: 'Filter', title: `Filter: ${condition}`, properties: { Filter: condition } };
      }
      case 'join':
        return this.#joinHeading(plan);
      case 'aggregate': {
        const keys = this.#list(plan.groups.map(({ value }) => value));
        const mode = !plan.step ? 'Simple' : plan.step === 'partial' || plan.emitsStates ? 'Partial' : 'Finalize';
        const name = `${plan.step ? `${mode} ` : ''}${keys.length > 0 ? 'HashAggregate' : 'Aggregate'}`;
        const properties = {
          Strategy: keys.length > 0 ? 'Hashed' : 'Plain',
          'Partial Mode': mode,
          'Group Key': keys.length > 0 ? keys : undefined,
        };
        return { type: 'Aggregate', title: withColon(name, keys.join(', ')), properties };
      }
      case 'sort': {
        const keys = this.#keys(plan.keys);
        const top = plan.keepEach ? `${plan.keepEach.rows} of each` : plan.keep;
        const title = `Sort${top === undefined ? '' : ` (top ${top})`}: ${keys.join(', ')}`;
        return { type: 'Sort', title, properties: { 'Sort Key': keys } };
      }
      case 'window':
        return { type: 'WindowAgg' };
      case 'with':
        return { type: 'With', title: `With: ${plan.queries.map(({ name }) => name).join(', ')}` };
      case 'cteScan':
        return { type: 'CTE Scan', title: `CTE Scan on ${plan.name}`, properties: { 'CTE Name': plan.name } };
      case 'recursive':
        return { type: 'Recursive Union' };
      case 'limit':
        return { type: 'Limit', title: plan.peers && `Limit (${plan.peers.asOne ? 'groups' : 'with ties'})` };
      case 'setOperation': {
        const command = `${capitalized(plan.op)}${plan.all ? ' All' : ''}`;
        return plan.op === 'union'
          ? { type: plan.order ? 'Merge Append' : 'Append' }
          : { type: 'SetOp', title: `HashSetOp ${command}`, properties: { Command: command } };
      }
      case 'lock':
        return { type: 'LockRows' };
      case 'modify': {
        const [operation, name] = [capitalized(plan.action), catalog.find(plan.table)?.name];
        return {
          type: 'ModifyTable',
          title: `${operation} on ${name}`,
          properties: { Operation: operation, 'Relation Name': name },
        };
      }
      default:
        return unreachable(plan);
    }
  }

  #joinHeading({ method = 'loop', type, keys = [], conjuncts, buildsLeft }: PlanOf<'join'>): Heading {
    const loops = method === 'loop' || method === 'batch';
    const name = JOIN_METHODS[method];
    const equalities = keys.map(({ left, right }) => compare('=', left, right));
    const textOf = (conditions: readonly Expr[]) => (conditions.length > 0 ? this.#text(and(conditions)) : undefined);
    const title = type === 'inner' ? (loops ? name : `${name} Join`) : `${name} ${capitalized(type)} Join`;
    return {
      type: loops ? name : `${name} Join`,
      title: withColon(title + (buildsLeft ? ' (builds left)' : ''), textOf([...equalities, ...conjuncts])),
      properties: {
        'Join Type': capitalized(type),
        [`${name} Cond`]: textOf(equalities),
        'Join Filter': textOf(conjuncts),
      },
    };
  }
}

function scanHeading(plan: PlanOf<'fragmentScan'>): Heading {
  const { table, alias, index } = plan.label;
  const indexes = index && [index, ...(plan.intersect ?? []).map(({ name }) => name)].join(' and ');
  const type = index ? 'Index Scan' : 'Seq Scan';
  const method = index ? `${type}${plan.reverse ? ' Backward' : ''} using ${indexes}` : type;
  const direction = index && (plan.reverse ? 'Backward' : 'Forward');
  return {
    type,
    title: `${method} on ${table}${alias === table ? '' : ` ${alias}`}`,
    properties: {
      'Scan Direction': direction,
      'Index Name': indexes,
      'Relation Name': table,
      Alias: alias,
      Layout: readsVectors(plan) ? 'Columns' : 'Rows',
    },
  };
}

export function describePlan(statement: Statement, plan: Plan, params: Row): Operator {
  const describer = new Describer(statement, params);
  describer.noteComputed(plan);
  return describer.describe(plan, [statement.node.name]);
}
