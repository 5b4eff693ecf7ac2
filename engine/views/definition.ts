// A stored query as SQL that means the same today, laid out as PostgreSQL's `pg_get_viewdef` does.

import type {
  Alias,
  CommonTableExpr,
  InsertStmt,
  JoinExpr,
  MergeStmt,
  MergeWhenClause,
  RangeFunction,
  SelectStmt,
  WithClause,
} from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, unsupported } from '../../catalog/errors.ts';
import type { Routine, StoredQuery } from '../../catalog/schema/definitions.ts';
import { columnsOf } from '../../catalog/schema/dependencies.ts';
import { findInSchemas } from '../../catalog/schema/names.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { type Ast, allAs, as, describeKind, eachNode, itemsOf, kindOf, stringsOf } from '../sql/ast.ts';
import { ExpressionPrinter, names, words } from './print-expression.ts';
import { byPosition, groupKey } from './result-keys.ts';
import { qualifyParameters, renameWrittenColumns } from './routine-text.ts';
import { currentTree, type FoundColumn, type PinnedColumn, type PinnedRange } from './stored-query.ts';

const LOCKS: Readonly<Record<string, string>> = {
  LCS_FORKEYSHARE: 'KEY SHARE',
  LCS_FORSHARE: 'SHARE',
  LCS_FORNOKEYUPDATE: 'NO KEY UPDATE',
  LCS_FORUPDATE: 'UPDATE',
};

class QueryPrinter extends ExpressionPrinter {
  /** Set if some column is found by its name alone. Relations then show their columns as they were, by aliases. */
  #goesByNames = false;
  /** How many statements are being printed. A subquery of a bare expression is not indented. */
  #depth = 0;
  readonly #withNames = new Set<string | undefined>();
  /** Those that its relations have today. */
  readonly #columnNames = new Set<string>();

  constructor(env: Env, pretty: boolean, tree: Ast) {
    super(env, pretty);
    eachNode(tree, (node, key) => {
      const relation = key === 'RangeVar' && env.catalog.find((node as PinnedRange).pin?.oid ?? 0);
      if (relation) for (const { name } of columnsOf(relation)) this.#columnNames.add(name);
      if (key === 'CommonTableExpr') this.#withNames.add((node as CommonTableExpr).ctename);
      const { usingClause, isNatural, alias, pin, fields } = node as JoinExpr & PinnedColumn;
      if (key === 'JoinExpr') this.#goesByNames ||= Boolean(usingClause ?? isNatural ?? alias);
      else if (key === 'RangeVar') this.#goesByNames ||= alias?.colnames !== undefined;
      else if (key === 'ColumnRef')
        this.#goesByNames ||= pin
          ? pin.some((found) => found.relation && !found.qualifier)
          : Boolean(as(fields?.[0], 'A_Star'));
    });
  }

  /** The first line has no indentation of its own. */
  statement(node: Ast, columnNames?: readonly string[]): string {
    this.#depth++;
    const text = this.#statement(node, columnNames);
    this.#depth--;
    return text;
  }

  #statement(node: Ast, columnNames?: readonly string[]): string {
    if ('SelectStmt' in node) return this.#select(node.SelectStmt, columnNames);
    if ('InsertStmt' in node) return this.#insert(node.InsertStmt);
    if ('MergeStmt' in node) return this.#merge(node.MergeStmt);
    const change = as(node, 'UpdateStmt') ?? as(node, 'DeleteStmt');
    if (!change) throw unsupported(`printing ${describeKind(kindOf(node))}`);
    const target = this.#relation(must(change.relation), true);
    const others =
      'fromClause' in change ? change.fromClause : 'usingClause' in change ? change.usingClause : undefined;
    return [
      this.#with(change.withClause),
      'targetList' in change
        ? ` UPDATE ${target} SET ${this.#assignments(change.targetList)}`
        : ` DELETE FROM ${target}`,
      this.#clause('targetList' in change ? '   FROM' : '  USING', others && this.#from(others)),
      this.#clause('  WHERE', change.whereClause && this.expression(change.whereClause)),
      this.#clause('  RETURNING', change.returningClause && this.#targets(change.returningClause.exprs)),
    ].join('');
  }

  protected subquery(node: Ast): string {
    const print = () => this.statement(node);
    return `(${this.#depth > 0 ? this.#nested(print) : print()})`;
  }

  protected column({ pin, fields = [], isWholeRow }: PinnedColumn): string {
    if (pin) return pin.map((found) => this.#found(found)).join(', ');
    // A column has since taken the name, and a bare `t.*` would be expanded.
    if (isWholeRow && this.#columnNames.has(must(stringsOf(fields)[0]))) return `COALESCE(${names(fields)}.*)`;
    return fields.map((field) => (as(field, 'A_Star') ? '*' : names([field]))).join('.');
  }

  #nameOf({ name, relation, number = 0 }: FoundColumn): string {
    const source = relation && !this.#goesByNames && this.env.catalog.find(relation);
    return (source && columnsOf(source)[number - 1]?.name) || name;
  }

  #found(found: FoundColumn): string {
    return [found.qualifier ?? [], this.#nameOf(found)].flat().map(quoteIdentifier).join('.');
  }

  #nested(print: () => string): string {
    const outer = this.indent;
    this.indent += '        ';
    const text = print();
    this.indent = outer;
    return text;
  }

  #clause(keyword: string, text: string | false | undefined): string {
    return text ? `\n${this.indent}${keyword} ${text}` : '';
  }

  #targets(nodes: readonly Ast[] | undefined, columnNames?: readonly string[]): string {
    const items = allAs(nodes, 'ResTarget').flatMap(({ name, val }) => {
      const column = as(val, 'ColumnRef') as PinnedColumn | undefined;
      const isStar = as((column?.fields ?? as(val, 'A_Indirection')?.indirection)?.at(-1), 'A_Star') !== undefined;
      if (!column?.pin) return { text: this.expression(val), own: isStar ? name : '?column?', name, isStar };
      return column.pin.map((found) => ({
        text: this.#found(found),
        own: this.#nameOf(found),
        name: name ?? found.name,
        isStar: false,
      }));
    });
    const renames = items.some(({ isStar }) => isStar) ? undefined : columnNames;
    const texts = items.map(({ text, own, name }, i) => {
      const wanted = renames?.[i] ?? name;
      return wanted === undefined || (wanted === own && (own !== '?column?' || !columnNames))
        ? text
        : `${text} AS ${quoteIdentifier(wanted)}`;
    });
    return texts.map((text, i) => (i === 0 || text.startsWith('\n') ? text : `\n${this.indent}    ${text}`)).join(',');
  }

  #with(clause: WithClause | undefined): string {
    if (!clause) return '';
    const queries = allAs(clause.ctes, 'CommonTableExpr').map((query) => {
      const { ctename = '', aliascolnames, ctematerialized, search_clause: search, cycle_clause: cycle } = query;
      const body = this.#nested(() => `(\n${this.indent}${this.statement(must(query.ctequery))}\n${this.indent})`);
      return words(
        `${quoteIdentifier(ctename)}${aliascolnames ? `(${names(aliascolnames)})` : ''} AS`,
        ctematerialized !== 'CTEMaterializeDefault' &&
          (ctematerialized === 'CTEMaterializeNever' ? 'NOT MATERIALIZED' : 'MATERIALIZED'),
        body,
        search &&
          `SEARCH ${search.search_breadth_first ? 'BREADTH' : 'DEPTH'} FIRST BY ${names(search.search_col_list)} SET ${quoteIdentifier(must(search.search_seq_column))}`,
        cycle && `CYCLE ${names(cycle.cycle_col_list)} SET ${quoteIdentifier(must(cycle.cycle_mark_column))}`,
        cycle &&
          `TO ${this.#bareLiteral(cycle.cycle_mark_value)} DEFAULT ${this.#bareLiteral(cycle.cycle_mark_default)} USING ${quoteIdentifier(must(cycle.cycle_path_column))}`,
      );
    });
    return ` WITH ${clause.recursive ? 'RECURSIVE ' : ''}${queries.join(', ')}\n${this.indent}`;
  }

  /** CYCLE takes constants only, with no casts. */
  #bareLiteral(node: Ast | undefined): string {
    return this.expression(node).replace(/^(.*)::([^']*)$/s, (_, value, type) =>
      /^(integer|bigint|numeric)$/.test(type) ? `${type} ${value}` : value,
    );
  }

  #body(node: SelectStmt, columnNames?: readonly string[]): string {
    const { op = 'SETOP_NONE', larg, rarg, valuesLists, distinctClause } = node;
    if (valuesLists)
      return ` VALUES ${valuesLists
        .map(
          (row) =>
            `(${itemsOf(row)
              .map((item) => this.expression(item))
              .join(',')})`,
        )
        .join(', ')}`;
    if (larg && rarg) {
      const side = (query: SelectStmt, own?: readonly string[]) => {
        const isChain = query === larg && query.op === op && query.all === node.all;
        const isPlain =
          !query.sortClause && !query.limitCount && !query.limitOffset && !query.withClause && (isChain || !query.larg);
        return isPlain ? this.#select(query, own) : `(${this.#select(query, own)})`;
      };
      return `${side(larg, columnNames)}\n${this.indent}${words(op.slice(6), node.all && 'ALL')}\n${this.indent}${side(rarg, columnNames)}`;
    }
    const keys = distinctClause?.filter((key) => Object.keys(key).length > 0);
    const windows = allAs(node.windowClause, 'WindowDef').map(
      (window) => `${quoteIdentifier(must(window.name))} AS ${this.window(window)}`,
    );
    return [
      ` ${words('SELECT', keys && 'DISTINCT', Boolean(keys?.length) && `ON (${this.list(keys?.map((key) => byPosition(node, key)))})`, this.#targets(node.targetList, columnNames))}`.replace(
        / \n/,
        '\n',
      ),
      this.#clause('   FROM', node.fromClause && this.#from(node.fromClause)),
      this.#clause('  WHERE', node.whereClause && this.expression(node.whereClause)),
      this.#clause(
        '  GROUP BY',
        node.groupClause &&
          words(node.groupDistinct && 'DISTINCT', this.list(node.groupClause.map((key) => groupKey(node, key)))),
      ),
      this.#clause(' HAVING', node.havingClause && this.expression(node.havingClause)),
      this.#clause('  WINDOW', windows.join(', ')),
    ].join('');
  }

  #select(node: SelectStmt, columnNames?: readonly string[]): string {
    const { limitCount, limitOffset, limitOption, sortClause } = node;
    const count = limitCount && this.expression(limitCount);
    const locks = allAs(node.lockingClause, 'LockingClause').map(
      ({ strength = 'LCS_FORUPDATE', lockedRels, waitPolicy }) =>
        words(
          LOCKS[strength],
          lockedRels && `OF ${allAs(lockedRels, 'RangeVar').map(({ relname = '' }) => quoteIdentifier(relname))}`,
          waitPolicy !== 'LockWaitBlock' && (waitPolicy === 'LockWaitSkip' ? 'SKIP LOCKED' : 'NOWAIT'),
        ),
    );
    return [
      this.#with(node.withClause),
      this.#body(node, columnNames),
      this.#clause(
        ' ',
        this.order(
          sortClause &&
            allAs(sortClause, 'SortBy').map((key) => ({ SortBy: { ...key, node: byPosition(node, must(key.node)) } })),
        ),
      ),
      this.#clause(' OFFSET', limitOffset && this.expression(limitOffset)),
      limitOption === 'LIMIT_OPTION_WITH_TIES'
        ? this.#clause(
            ' FETCH FIRST',
            `(${this.pretty && limitCount && 'A_Expr' in limitCount ? `(${count})` : count}) ROWS WITH TIES`,
          )
        : this.#clause(' LIMIT', count === 'NULL' ? 'ALL' : count),
      ...locks.map((lock) => this.#clause(' FOR', lock)),
    ].join('');
  }

  #alias(alias: Alias | undefined): string | undefined {
    return alias && `${quoteIdentifier(must(alias.aliasname))}${alias.colnames ? `(${names(alias.colnames)})` : ''}`;
  }

  #relation({ pin, relname = '', alias, inh }: PinnedRange, isTarget = false): string {
    const relation = pin && must(this.env.catalog.find(pin.oid));
    if (!pin || !relation) return words(quoteIdentifier(relname), this.#alias(alias));
    const isVisible =
      findInSchemas(this.env, 'relation', { name: relation.name })?.oid === relation.oid &&
      !this.#withNames.has(relation.name);
    const name = [isVisible ? [] : must(this.env.catalog.find(relation.parent)).name, relation.name]
      .flat()
      .map(quoteIdentifier)
      .join('.');
    const written = stringsOf(alias?.colnames);
    const then = pin.columns.map((old) => (old === null ? null : (written.shift() ?? old)));
    const live = columnsOf(relation).filter(({ dropped }) => !dropped);
    // A column that was added since must not be found in the place of another.
    const shown = live.map((column) => then[column.number - 1] ?? `${column.name}_${column.number}`);
    const differs = this.#goesByNames && !isTarget && live.some((column, i) => column.name !== shown[i]);
    const own = alias?.aliasname ?? relname;
    const aliased =
      (alias || differs || own !== relation.name) &&
      `${quoteIdentifier(own)}${differs ? `(${shown.map(quoteIdentifier).join(', ')})` : ''}`;
    return words(!inh && 'ONLY', name, aliased && isTarget && 'AS', aliased);
  }

  #functions({ functions = [], lateral, is_rowsfrom, ordinality, alias, coldeflist }: RangeFunction): string {
    const defined = (list: readonly Ast[] | undefined) =>
      `(${allAs(list, 'ColumnDef')
        .map(({ colname = '', typeName }) => `${quoteIdentifier(colname)} ${this.type(typeName)}`)
        .join(', ')})`;
    const calls = functions.map((item) => {
      const [call, list] = itemsOf(item);
      const cast = as(call, 'TypeCast');
      const text = cast ? `CAST(${this.expression(cast.arg)} AS ${this.type(cast.typeName)})` : this.expression(call);
      return words(text, itemsOf(list).length > 0 && `AS ${defined(itemsOf(list))}`);
    });
    const aliased = `${this.#alias(alias) ?? (coldeflist ? 'AS ' : '')}${coldeflist ? defined(coldeflist) : ''}`;
    return words(
      lateral && 'LATERAL',
      is_rowsfrom ? `ROWS FROM(${calls.join(', ')})` : calls[0],
      ordinality && 'WITH ORDINALITY',
      aliased,
    );
  }

  #join(node: JoinExpr, isLeft: boolean): string {
    const { jointype = 'JOIN_INNER', isNatural, usingClause, quals, alias, join_using_alias: merged } = node;
    const kind = jointype !== 'JOIN_INNER' ? jointype.slice(5) : !isNatural && !usingClause && !quals && 'CROSS';
    const condition = quals && this.expression(quals);
    const right = words(
      isNatural && 'NATURAL',
      kind,
      'JOIN',
      this.#item(must(node.rarg), false),
      usingClause && `USING (${names(usingClause)})`,
      merged && `AS ${this.#alias(merged)}`,
      condition && `ON ${this.pretty ? condition : `(${condition})`}`,
    );
    const text = `${this.#item(must(node.larg), true)}\n${this.indent}     ${right}`;
    return this.pretty && isLeft && !alias ? text : words(`(${text})`, this.#alias(alias));
  }

  #item(node: Ast, isLeft: boolean): string {
    if ('RangeVar' in node) return this.#relation(node.RangeVar);
    if ('JoinExpr' in node) return this.#join(node.JoinExpr, isLeft);
    if ('RangeFunction' in node) return this.#functions(node.RangeFunction);
    if ('RangeTableSample' in node) {
      const { relation, method, args, repeatable } = node.RangeTableSample;
      return words(
        this.#item(must(relation), true),
        `TABLESAMPLE ${names(method)} (${this.list(args)})`,
        repeatable && `REPEATABLE (${this.expression(repeatable)})`,
      );
    }
    const { subquery, alias, lateral } = must(as(node, 'RangeSubselect'));
    return words(lateral && 'LATERAL', this.subquery(must(subquery)), this.#alias(alias));
  }

  #from(items: readonly Ast[]): string {
    return items.map((item) => this.#item(item, true)).join(`,\n${this.indent}    `);
  }

  #assignments(list: readonly Ast[] | undefined): string {
    const targets = allAs(list, 'ResTarget');
    const named = targets.map(
      ({ name = '', indirection }) => `${quoteIdentifier(name)}${this.indirection(indirection)}`,
    );
    const texts = targets.flatMap(({ val }, i) => {
      const { source, colno, ncolumns = 0 } = as(val, 'MultiAssignRef') ?? {};
      if (!source) return val ? `${named[i]} = ${this.expression(val)}` : must(named[i]);
      return colno === 1 ? `(${named.slice(i, i + ncolumns).join(', ')}) = ${this.expression(source)}` : [];
    });
    return texts.join(', ');
  }

  #merge({ withClause, relation, sourceRelation, joinCondition, mergeWhenClauses }: MergeStmt): string {
    const cases = allAs(mergeWhenClauses, 'MergeWhenClause').map((clause) => {
      const { matchKind, condition } = clause;
      const when = matchKind === 'MERGE_WHEN_MATCHED' ? 'MATCHED' : 'NOT MATCHED';
      return this.#clause(
        '    WHEN',
        words(when, condition && `AND ${this.expression(condition)}`, 'THEN', this.#action(clause)),
      );
    });
    return [
      this.#with(withClause),
      ` MERGE INTO ${this.#relation(must(relation), true)}`,
      this.#clause('    USING', this.#item(must(sourceRelation), false)),
      this.#clause('    ON', this.expression(joinCondition)),
      ...cases,
    ].join('');
  }

  #action({ commandType, targetList, override, values }: MergeWhenClause): string {
    if (commandType === 'CMD_UPDATE') return `UPDATE SET ${this.#assignments(targetList)}`;
    if (commandType !== 'CMD_INSERT') return commandType === 'CMD_DELETE' ? 'DELETE' : 'DO NOTHING';
    return words(
      'INSERT',
      this.#inserted(targetList, override),
      values ? `VALUES (${this.list(values)})` : 'DEFAULT VALUES',
    );
  }

  #inserted(columns: readonly Ast[] | undefined, override: InsertStmt['override']): string {
    return words(
      columns && `(${this.#assignments(columns)})`,
      override !== 'OVERRIDING_NOT_SET' && override?.replaceAll('_', ' '),
    );
  }

  #insert({
    withClause,
    relation,
    cols,
    override,
    selectStmt,
    onConflictClause: conflict,
    returningClause,
  }: InsertStmt): string {
    const { conname, indexElems, whereClause } = conflict?.infer ?? {};
    const keys = allAs(indexElems, 'IndexElem').map(({ name, expr }) =>
      name ? quoteIdentifier(name) : `(${this.expression(expr)})`,
    );
    const where = (node: Ast | undefined) => node && `WHERE ${this.expression(node)}`;
    const action = conflict?.targetList
      ? words('UPDATE SET', this.#assignments(conflict.targetList), where(conflict.whereClause))
      : 'NOTHING';
    return [
      this.#with(withClause),
      ` ${words('INSERT INTO', this.#relation({ ...relation, inh: true }, true), this.#inserted(cols, override))}`,
      selectStmt ? `\n ${this.indent}${this.statement(selectStmt)}` : ' DEFAULT VALUES',
      conflict
        ? ` ${words('ON CONFLICT', conname && `ON CONSTRAINT ${quoteIdentifier(conname)}`, indexElems && `(${keys.join(', ')})`, where(whereClause), 'DO', action)}`
        : '',
      this.#clause('  RETURNING', returningClause && this.#targets(returningClause.exprs)),
    ].join('');
  }
}

/** The view's columns name the results, since they may have been named or renamed apart from its query. */
export function viewDefinition(env: Env, query: StoredQuery, pretty = false): string {
  const tree = currentTree(env, query);
  const { catalog } = env;
  const owner =
    catalog.all('view').find((view) => view.query === query) ??
    catalog.all('table').find((table) => table.materialized?.query === query);
  const columnNames = owner?.columns.map(({ name }) => name);
  const printer = new QueryPrinter(env, pretty, tree);
  const text = printer.statement(tree, columnNames);
  const select = as(tree, 'SelectStmt');
  const keepsOwnNames = select?.valuesLists && columnNames?.some((name, i) => name !== `column${i + 1}`);
  return `${keepsOwnNames ? ` SELECT *\n   FROM (${text}) v(${columnNames?.map(quoteIdentifier).join(', ')})` : text};`;
}

/** A policy's table goes unnamed, but for within a subquery, where it has its present name. */
export function policyCondition(env: Env, query: StoredQuery): string {
  const tree = currentTree(env, query);
  const { fromClause, whereClause } = must(as(tree, 'SelectStmt'));
  const { relname, pin: table } = must(as(fromClause?.[0], 'RangeVar')) as PinnedRange;
  const inner = new Set<object>();
  eachNode(whereClause, (node, key) => key === 'subselect' && eachNode(node, (part) => inner.add(part)));
  eachNode(whereClause, (node: PinnedColumn, key) => {
    if (key !== 'ColumnRef' || !node.pin) return;
    const qualifier = inner.has(node) ? env.catalog.find(must(table).oid)?.name : undefined;
    node.pin = node.pin.map((found) =>
      found.qualifier === relname && found.relation === table?.oid ? { ...found, qualifier } : found,
    );
  });
  return new QueryPrinter(env, false, currentTree(env, query)).expression(whereClause);
}

/** `RETURN ...` or `BEGIN ATOMIC ... END`. */
export function routineBody(
  env: Env,
  name: string,
  { atomic, label, queries }: NonNullable<Routine['statements']>,
): string {
  const texts = queries.map((query) => {
    const tree = currentTree(env, query);
    qualifyParameters(tree, label, name);
    renameWrittenColumns(env, tree);
    const printer = new QueryPrinter(env, false, tree);
    return atomic
      ? `${printer.statement(tree)};\n`
      : printer.expression(allAs(as(tree, 'SelectStmt')?.targetList, 'ResTarget')[0]?.val);
  });
  return atomic ? `BEGIN ATOMIC\n${texts.join('')}END` : `RETURN ${texts[0]}`;
}
