// A seeded generator of typed queries. Each has one right answer: values stay small enough that no order of
// evaluation can overflow or round differently, and whatever depends on row order sorts by every column first.

const TABLES = { a: 24, b: 14, c: 6 };
const COLUMNS = {
  id: 'int',
  i: 'int',
  j: 'int',
  big: 'int',
  n: 'numeric',
  f: 'float',
  s: 'text',
  ok: 'bool',
  d: 'date',
  xs: 'array',
};
const TYPES = ['int', 'int', 'int', 'numeric', 'float', 'text', 'text', 'bool', 'date', 'array'];
const SQL_TYPES = {
  int: 'int',
  numeric: 'numeric',
  float: 'float8',
  text: 'text',
  bool: 'bool',
  date: 'date',
  array: 'int[]',
};
const COMPARISONS = ['=', '=', '<>', '<', '<=', '>', '>='];

/** `{type}` is an expression of that type, `{same}` one of a type chosen once for the form, and `{own}` of the form's. */
const FORMS = {
  int: [
    '({int} + {int})',
    '({int} - {int})',
    '({int} % 7 * 3)',
    '({int} / nullif({int}, 0))',
    '({int} % nullif({int}, 0))',
    'abs({int})',
    '(- {int})',
    'length({text})',
    'strpos({text}, {text})',
    '({numeric})::int',
    '({bool})::int',
    '({date} - {date})',
    'cardinality({array})',
    '({array})[{int} % 4]',
    'array_position({array}, ({int})::int)',
  ],
  numeric: [
    '({numeric} + {numeric})',
    '({numeric} - {int})',
    'round({numeric} * 1.5, 3)',
    'round({numeric} / nullif({int}, 0), 2)',
    'floor({numeric})',
    '({int})::numeric',
    'extract(day from {date})',
  ],
  float: ['({float} + {float})', '({float} - {int})', '({float} * 0.5)', 'abs({float})', '({int})::float8'],
  text: [
    '({text} || {text})',
    'upper({text})',
    'substr({text}, ({int} % 3)::int, 2)',
    '({int})::text',
    "replace({text}, 'a', 'bb')",
    'reverse({text})',
    'concat({text}, {int})',
    "array_to_string({array}, '-', '?')",
  ],
  bool: [
    '({same} {op} {same})',
    '({same} {op} {same})',
    '({int} {op} {int})',
    '({int} {op} {numeric})',
    '({bool} and {bool})',
    '({bool} or {bool})',
    '(not {bool})',
    '({same} is null)',
    '({same} is not null)',
    '({bool} is not true)',
    '({same} is distinct from {same})',
    '({same} between {same} and {same})',
    '({same} in ({same}, {same}, {same}))',
    '({int} not in (1, 2, {int}))',
    "({text} like 'a%')",
    "({text} like '%b_')",
    '({int} {op} any ({array}))',
    '({int} {op} all ({array}))',
    '({array} @> {array})',
    '({array} && {array})',
    '(({int}, {same}) {op} ({int}, {same}))',
  ],
  date: ['({date} + ({int} % 40)::int)', "date_trunc('month', ({date})::timestamp)::date"],
  array: [
    'array[({int})::int, ({int})::int]',
    '({array} || ({int})::int)',
    '({array} || {array})',
    '({array})[2:3]',
    'array_remove({array}, ({int})::int)',
  ],
};
const ANY_TYPE_FORMS = [
  'coalesce({own}, {own})',
  'nullif({own}, {own})',
  'greatest({own}, {own})',
  'least({own}, {own})',
  'case when {bool} then {own} else {own} end',
  'case {int} when 1 then {own} when 2 then {own} end',
];
/** `@` is where FILTER and OVER go. */
const AGGREGATES = {
  int: ['count(*)@', 'count({same})@', 'sum(({int})::int)@', 'min({int})@', 'max({int})@', 'bit_or({int})@'],
  numeric: ['sum({numeric})@', 'round(avg({int})@, 3)', 'max({numeric})@', 'round(var_pop({int})@ / 1000, 3)'],
  float: ['sum({float})@', 'min({float})@'],
  text: ['min({text})@', 'max({text})@'],
  bool: ['bool_and({bool})@', 'bool_or({bool})@'],
  date: ['min({date})@', 'max({date})@'],
  array: ['min({array})@', 'max({array})@'],
};
/** These sort or remove duplicates, so a window cannot take them. `{twice}` repeats the expression before it. */
const SORTING_AGGREGATES = {
  int: [
    'count(distinct {same})@',
    'sum(distinct ({int})::int)@',
    'mode() within group (order by {int})@',
    'rank(2) within group (order by {int})@',
  ],
  float: ['percentile_cont(0.5) within group (order by {float})@'],
  text: ["string_agg({text}, ',' order by {twice})@", 'percentile_disc(0.3) within group (order by {text} desc)@'],
  array: ['array_agg(({int})::int order by {twice} desc)@'],
};

class Generator {
  #state;
  #names = 0;
  /** WITH queries in scope. */
  #named = [];

  constructor(seed) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  below(count) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * count);
  }

  chance(percent) {
    return this.below(100) < percent;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  some(most, make) {
    return Array.from({ length: 1 + this.below(most) }, (_, i) => make(i));
  }

  literal(type) {
    const text = {
      int: () => this.below(9) - 2,
      numeric: () => ((this.below(60) - 20) / 4).toFixed(2),
      float: () => (this.below(40) - 10) / 4,
      text: () => this.pick(['', 'a', 'ab', 'abc', 'b', 'Ba', 'bb ', 'é', 'cab']),
      bool: () => this.chance(50),
      date: () => `2024-0${1 + this.below(3)}-${10 + this.below(4)}`,
      array: () => `{${Array.from({ length: this.below(4) }, () => (this.chance(10) ? 'NULL' : this.below(4)))}}`,
    }[type]();
    if (this.chance(12)) return `null::${SQL_TYPES[type]}`;
    return type === 'int' || type === 'numeric' ? `(${text})` : `'${text}'::${SQL_TYPES[type]}`;
  }

  /** `columns` are `{ sql, type }`. */
  expression(type, columns, depth = 2) {
    if (depth > 0 && this.chance(7)) return this.#subquery(type, columns, depth - 1);
    if (depth > 0 && this.chance(type === 'bool' ? 90 : 55))
      return this.#fill(this.pick(this.chance(15) ? ANY_TYPE_FORMS : FORMS[type]), type, columns, depth - 1);
    const fitting = columns.filter((column) => column.type === type);
    return fitting.length > 0 && this.chance(75) ? this.pick(fitting).sql : this.literal(type);
  }

  #fill(form, own, columns, depth) {
    const same = this.pick(TYPES);
    let last;
    return form.replace(/\{(\w+)\}/g, (_, slot) => {
      if (slot === 'op') return this.pick(COMPARISONS);
      if (slot !== 'twice') last = this.expression({ own, same }[slot] ?? slot, columns, depth);
      return last;
    });
  }

  #subquery(type, outer, depth) {
    const { sql, columns } = this.#item(0, []);
    const visible = [...columns, ...(this.chance(70) ? outer : [])];
    const source = `from ${sql} where ${this.#condition(columns, visible, depth)}`;
    if (type === 'array') return `array(select (${this.expression('int', visible, 0)})::int ${source} order by 1)`;
    if (type !== 'bool') {
      return this.chance(50)
        ? `(select ${this.#aggregate(type, columns)} ${source})`
        : `(select ${this.expression(type, visible, depth)} ${source} order by 1 limit 1)`;
    }
    if (this.chance(35)) return `(${this.pick(['', 'not '])}exists (select ${source}))`;
    const types = this.some(2, () => this.pick(TYPES));
    const [left, right] = [outer, visible].map((seen) => types.map((each) => this.expression(each, seen, 0)));
    const test = this.pick(['in', 'in', 'not in', `${this.pick(COMPARISONS)} ${this.pick(['any', 'all'])}`]);
    return `((${left}) ${test} (select ${right} ${source}))`;
  }

  /** Often an equality between the two sides, since that is what joins and indexes use. */
  #condition(own, others, depth) {
    const left = this.pick(own);
    const right = this.pick(others.filter(({ type }) => type === left.type));
    const loose = () => this.expression('bool', [...own, ...others], depth);
    if (this.chance(30)) return loose();
    const key = `${left.sql} ${this.chance(70) ? '=' : this.pick(COMPARISONS)} ${right && right !== left ? right.sql : this.literal(left.type)}`;
    return this.chance(30) ? `${key} ${this.pick(['and', 'and', 'or'])} ${loose()}` : key;
  }

  #aggregate(type, columns, over = '') {
    const forms = [...AGGREGATES[type], ...(over ? [] : (SORTING_AGGREGATES[type] ?? []))];
    const filter = this.chance(15) ? ` filter (where ${this.expression('bool', columns, 1)})` : '';
    return this.#fill(this.pick(forms), type, columns, this.below(2)).replace(/@(?!>)/, () => filter + over);
  }

  #direction() {
    return this.pick(['', '', ' desc']) + this.pick(['', '', '', ' nulls first', ' nulls last']);
  }

  #window(type, columns) {
    const partition = this.chance(60) ? `partition by ${this.pick(columns).sql}` : '';
    const key = this.pick(columns);
    const byKey = `${partition} order by ${key.sql}${this.#direction()}`;
    const fully = `${byKey}, ${columns.map(({ sql }) => sql)}`;
    const frame = (mode, offsets) => {
      const offset = () => this.below(4);
      const edges = [
        'unbounded preceding',
        ...(offsets ? [`${offset()} preceding`] : []),
        'current row',
        ...(offsets ? [`${offset()} following`] : []),
        'unbounded following',
      ];
      const start = this.below(edges.length - 1);
      const end = Math.max(1, start + this.below(edges.length - start));
      return `${mode} between ${edges[start]} and ${edges[end]} ${this.chance(30) ? `exclude ${this.pick(['current row', 'group', 'ties'])}` : ''}`;
    };
    if (type === 'int' && this.chance(30)) return `${this.pick(['rank', 'dense_rank'])}() over (${byKey})`;
    if (this.chance(55)) {
      const byValue = this.chance(50)
        ? frame('groups', true)
        : frame('range', ['int', 'numeric', 'float'].includes(key.type));
      return this.#aggregate(
        type,
        columns,
        ` over (${this.pick([partition, byKey, `${byKey} ${byValue}`, `${byKey} ${byValue}`])})`,
      );
    }
    // Rows that are alike in every column may swap places, so a query has at most one call that tells them apart.
    if (columns.positional) return this.#aggregate(type, columns, ` over (${byKey})`);
    columns.positional = true;
    const over = ` over (${fully} ${frame('rows', true)})`;
    if (this.chance(40)) return this.#aggregate(type, columns, over);
    const calls = [
      'lag({own})',
      'lead({own}, 2, {own})',
      'first_value({own})',
      'last_value({own})',
      'nth_value({own}, 2)',
    ];
    return (
      this.#fill(this.pick(type === 'int' ? [...calls, 'row_number()', 'ntile(3)'] : calls), type, columns, 0) + over
    );
  }

  #aliased(sql, shape) {
    const alias = `t${this.#names++}`;
    return {
      sql: `${sql} as ${alias}`,
      columns: Object.entries(shape).map(([name, type]) => ({ sql: `${alias}.${name}`, type })),
    };
  }

  #derived(depth, outer) {
    const types = this.some(3, () => this.pick(TYPES));
    return [`(${this.query(types, depth, outer)})`, Object.fromEntries(types.map((type, i) => [`c${i}`, type]))];
  }

  /** One item of FROM, which is LATERAL if it is given columns to read. */
  #item(depth, lateral) {
    if (this.#named.length > 0 && this.chance(50)) return this.#aliased(...this.pick(this.#named));
    if (lateral.length > 0 && this.chance(30))
      return this.#aliased(
        `lateral (select * from unnest(${this.expression('array', lateral, 0)}) with ordinality u(v, n))`,
        { v: 'int', n: 'int' },
      );
    if (depth === 0 || (lateral.length === 0 && this.chance(70)))
      return this.#aliased(this.pick(Object.keys(TABLES)), COLUMNS);
    const [sql, shape] = this.#derived(depth - 1, lateral);
    return this.#aliased(`${lateral.length > 0 ? 'lateral ' : ''}${sql}`, shape);
  }

  #from(depth) {
    let { sql, columns } = this.#item(depth, []);
    for (let joins = this.pick(depth > 1 ? [0, 0, 1, 1, 2] : [0, 0, 0, 1]); joins > 0; joins--) {
      const kind = this.pick(['inner', 'inner', 'left', 'left', 'right', 'full']);
      const item = this.#item(depth, /inner|left/.test(kind) && this.chance(15) ? columns : []);
      const left = this.pick(columns);
      const right = this.pick(item.columns.filter(({ type }) => type === left.type));
      // PostgreSQL runs a full join only on an equality.
      const on =
        kind === 'full' ? (right ? `${left.sql} = ${right.sql}` : 'false') : this.#condition(item.columns, columns, 1);
      sql = `${sql} ${kind} join ${item.sql} on ${on}`;
      columns = [...columns, ...item.columns];
    }
    return { sql, columns };
  }

  #select(types, depth, outer) {
    const from = this.#from(depth);
    const visible = [...from.columns, ...outer];
    const where = this.chance(65) ? ` where ${this.#condition(from.columns, visible, depth > 1 ? 2 : 1)}` : '';
    let [target, tail] = [(type) => this.expression(type, visible, depth > 1 ? 2 : 1), ''];
    if (this.chance(30)) {
      const keys = this.chance(25) ? [] : this.some(3, () => this.pick(from.columns));
      const list = keys.map(({ sql }) => sql);
      const grouping = this.pick([
        list,
        list,
        list,
        `rollup (${list})`,
        `cube (${list})`,
        `grouping sets ((${list}), ${list[0]}, ())`,
      ]);
      const groups = (type) => (this.chance(65) ? this.#aggregate(type, from.columns) : this.expression(type, keys, 0));
      target = (type) => (type === 'int' && keys.length > 0 && this.chance(10) ? `grouping(${list})` : groups(type));
      const having = this.chance(30) ? ` having ${groups('int')} ${this.pick(COMPARISONS)} ${groups('int')}` : '';
      tail = ` group by ${keys.length > 0 ? grouping : '()'}${having}`;
    } else if (this.chance(22)) {
      const columns = [...from.columns];
      target = (type) => (this.chance(60) ? this.#window(type, columns) : this.expression(type, from.columns, 0));
    }
    return `${types.map((type, i) => `${target(type)} as c${i}`).join(', ')} from ${from.sql}${where}${tail}`;
  }

  #with(depth, body) {
    const name = `w${this.#names++}`;
    const recursive = this.chance(25);
    const step = `select t.${this.pick(['i', 'j', 'id'])}, c1 + 1 from ${name} join ${this.pick(Object.keys(TABLES))} t on t.id = c0 where c1 < 3`;
    const [sql, shape] = recursive
      ? [`(select i as c0, 0 as c1 from c union ${this.pick(['', 'all'])} ${step})`, { c0: 'int', c1: 'int' }]
      : this.#derived(depth - 1, []);
    this.#named.push([name, shape]);
    const text = `with ${recursive ? 'recursive ' : ''}${name} as ${this.pick(['', '', 'materialized', 'not materialized'])} ${sql} select * from (${body()}) q`;
    this.#named.pop();
    return text;
  }

  order(types) {
    return `order by ${types.map((_, i) => `${i + 1}${this.#direction()}`)}`;
  }

  /** Its columns are `c0`, `c1` and so on, of these types. */
  query(types, depth, outer = []) {
    if (depth > 0 && this.chance(10)) return this.#with(depth, () => this.query(types, depth, outer));
    if (depth > 0 && this.chance(12)) {
      const [left, right] = [0, 1].map(() => this.query(types, depth - 1, outer));
      return `(${left}) ${this.pick(['union', 'intersect', 'except'])} ${this.pick(['', 'all'])} (${right})`;
    }
    const select = this.#select(types, depth, outer);
    if (this.chance(4)) return `select distinct on (1) ${select} ${this.order(types)}`;
    const limit = this.pick([
      `limit ${this.below(8)}`,
      `limit 5 offset ${this.below(4)}`,
      'fetch first 2 rows with ties',
    ]);
    return `select ${this.chance(12) ? 'distinct ' : ''}${select}${this.chance(15) ? ` ${this.order(types)} ${limit}` : ''}`;
  }
}

/** Makes and fills the tables that the queries read. `options` is put after each table's columns. */
export function randomTables(seed, options = '') {
  const random = new Generator(seed);
  const types = Object.values(COLUMNS).slice(1);
  return Object.entries(TABLES).flatMap(([name, rows]) => [
    `create table ${name} (id int ${name === 'c' ? '' : 'primary key'}, i int, j smallint, big bigint, n numeric(8, 2), f float8, s text, ok bool, d date, xs int[]) ${options}`,
    `insert into ${name} values ${Array.from({ length: rows }, (_, id) => `(${id}, ${types.map((type) => random.literal(type))})`)}`,
    `create index on ${name} (${random.pick(['i', 'i, j', 'j, s', 'big'])})`,
    `create index on ${name} (${random.pick(['s', 'n', 'd desc', 'f, ok', 'xs'])})`,
  ]);
}

/** The same seed always gives the same query. If it is `ordered`, so is its answer. */
export function randomQuery(seed) {
  const random = new Generator(seed);
  const types = random.some(4, () => random.pick(TYPES));
  const query = random.query(types, 2);
  const ordered = random.chance(30);
  return { sql: ordered ? `select * from (${query}) q ${random.order(types)}` : query, ordered };
}

const [NUMERIC, FLOAT] = [1700, 701];

/** Which of two equal numbers stands for a group is open, so 1.50 counts as 1.5 and -0 as 0. */
const canonical = (text, type) =>
  text !== null && (type === NUMERIC || type === FLOAT)
    ? text
        .replace(/(\.\d*?)0+$/, '$1')
        .replace(/\.$/, '')
        .replace(/^-0$/, '0')
    : text;

/** As lines that can be compared: the columns' types and then the rows, or else the error's code. */
export async function answerOf(client, { sql, ordered }) {
  try {
    const { fields, rows } = await client.query({ text: sql, rowMode: 'array' });
    const types = fields.map(({ dataTypeID }) => dataTypeID);
    const lines = rows.map((row) => JSON.stringify(row.map((text, i) => canonical(text, types[i]))));
    return [String(types), ...(ordered ? lines : lines.sort())];
  } catch (error) {
    if (!error.code) throw error;
    return [`ERROR ${error.code}`, error.message];
  }
}

/** Runs `count` queries from `firstSeed` on both, and gives those that differ. One that the first refuses is not counted. */
export async function disagreements(expected, actual, firstSeed, count) {
  const found = [];
  for (let seed = firstSeed, compared = 0; compared < count; seed++) {
    const query = randomQuery(seed);
    const [want, got] = await Promise.all([answerOf(expected, query), answerOf(actual, query)]);
    if (want[0].startsWith('ERROR')) continue;
    compared++;
    if (String(want) !== String(got)) found.push({ seed, sql: query.sql, want, got });
  }
  return found;
}
