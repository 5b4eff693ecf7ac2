// A kernel is a hot loop in a small function of its own, which V8 optimizes once and alone. In one large function, each
// loop that has yet to run throws away the code compiled for those before it.
//
// It is no closure of one execution, since V8 drops optimized code at a full collection unless a live function has it.
// So it gets the variables around it as further arguments, and gives back those that it changes. Where it can, it is a
// plain function and ends early in place of yielding: a generator takes longer to optimize, and then runs slower.

type Code = string;

/** The rows, and the turns of the loops within, between two offers to give up the thread. */
export const [STEP_ROWS, STEP_TURNS] = [4096, 32_768];
/** One row may lead to this many turns that cannot be interrupted. */
const MAX_FAN_OUT = 4096;

const TOKENS = /[\w$]+|[()[\]{};,=]/g;
/** The numbered names, and the few others that generated loops share. */
const SHARED = /^(?:[a-z][A-Za-z]*\d+|frame|env|out)$/;

/** The names that `code` uses and does not declare. It is only fixed text and numbered names, so its tokens tell. */
function freeNames(code: string): string[] {
  const [used, declared] = [new Set<string>(), new Set<string>()];
  /** The depth of each declaration that is under way. */
  const open: number[] = [];
  let [depth, isDeclaring] = [0, false];
  for (const token of code.match(TOKENS) ?? []) {
    if (token === 'const' || token === 'let') {
      open.push(depth);
      isDeclaring = true;
    } else if (token === '=' || token === 'of') isDeclaring = false;
    else if (token === ',') isDeclaring ||= open.at(-1) === depth;
    else if ('([{'.includes(token)) depth++;
    else if (')]};'.includes(token)) {
      if (open.at(-1) === depth) {
        open.pop();
        isDeclaring = false;
      }
      if (token !== ';') depth--;
    } else if (SHARED.test(token)) (isDeclaring ? declared : used).add(token);
  }
  return [...used].filter((name) => !declared.has(name));
}

const ASSIGNMENTS = /(?:\+\+|--)(\w+)(?![\w.[])|(\w+)(?:\+\+|--| [-+*|&?]{0,2}= )/g;

const assignedNames = (code: string): Set<string> =>
  new Set(Array.from(code.matchAll(ASSIGNMENTS), ([, after, before]) => (after ?? before) as string));

/** What one generated function declares. */
export class Locals {
  readonly variables: Code[] = [];
  readonly labels = new Set<Code>();
}

/** The numbers that `i` takes. `parameters` are further values, by the names that they have in the kernel. */
export interface Range {
  readonly i: Code;
  readonly from: Code;
  readonly to: Code;
  readonly parameters?: Readonly<Record<Code, Code>>;
}

export class Kernel extends Locals {
  /** Runs at the start of each call. */
  readonly prelude: Code[] = [];
  /** The labels of enclosing functions that it leaves. */
  readonly exits = new Set<Code>();
  /** The most turns of each inner loop, where that is known before the call. */
  readonly #fanOuts: Code[] = [];
  /** Code that yields, and what stands for it in the plain function. */
  readonly #plain = new Map<Code, Code>();
  readonly #postponed = new Map<Code, Code>();

  constructor(private readonly name: Code) {
    super();
  }

  /** `pace` is for a loop that has at most `most` turns. */
  bounded(pace: Code, most: Code): Code {
    const marked = `{ /* bounded */ ${pace} }`;
    this.#fanOuts.push(most);
    this.#plain.set(marked, 'turns++;');
    return marked;
  }

  /** `pause` is an expression, and may as well wait until the current row of the range is done. */
  relaxed(pause: Code): Code {
    const marked = `(/* relaxed */ ${pause})`;
    this.#plain.set(marked, `(turns = ${STEP_TURNS})`);
    return marked;
  }

  /** `code` may as well run after the current row of the range. `flag` is a new name. */
  postponable(code: Code, flag: Code): Code {
    const marked = `{ /* ${flag} */ ${code} }`;
    this.#postponed.set(flag, code);
    this.#plain.set(marked, `{ ${flag} = true; turns = ${STEP_TURNS}; }`);
    return marked;
  }

  /** The functions, and the loop that calls them. `isGlobal` tells the names that need not be passed. */
  finish(
    { i, from, to, parameters = {} }: Range,
    body: Code,
    isGlobal: (name: Code) => boolean,
    leave: (label: Code) => Code,
  ): { definitions: Code; loop: Code } {
    const { name } = this;
    const [start, result] = [`${name}At`, `${name}Result`];
    const wrap = (each: Code, goesOn: Code) => `let ${['exit', 'turns = 0', `${i} = from`, ...this.variables]};
      ${this.prelude.join(' ')} kernel: for (; ${i} < to${goesOn}; ${i}++) { ${each} }`;
    const yielding = wrap(body, '');
    const stripped = [...this.#plain].reduce((code, [marked, other]) => code.replaceAll(marked, other), body);
    const isPlain = !stripped.includes('yield');
    const flags = [...this.#postponed.keys()];
    const free = freeNames(yielding).filter((used) => !isGlobal(used) && !flags.includes(used));
    const assigned = assignedNames(body);
    const changed = [...free.filter((used) => assigned.has(used)), ...flags];
    const define = (head: Code, code: Code) =>
      `${head}(${['from', 'to', ...Object.keys(parameters), ...free, ...flags]}) { ${code} return [${[i, 'exit', ...changed]}]; }`;
    const args = [start, `Math.min(${to}, ${start} + ${STEP_ROWS})`, ...Object.values(parameters), ...free, ...flags];
    const variants = [
      isPlain && {
        definition: define(`function ${name}`, wrap(stripped, ` && turns < ${STEP_TURNS}`)),
        call: `${name}(${args})`,
      },
      (!isPlain || this.#fanOuts.length > 0) && {
        definition: define(`function* ${name}Yielding`, yielding),
        call: `yield* ${name}Yielding(${args})`,
      },
    ].filter((variant) => variant !== false);
    const calls = variants.map(({ call }) => call).join(' : ');
    return {
      definitions: variants.map(({ definition }) => definition).join('\n'),
      loop: `for (let ${start} = ${from}; ${start} < ${to}; ) {
        ${flags.map((flag) => `let ${flag} = false;`).join(' ')}
        const ${result} = ${variants.length > 1 ? `${this.#fanOuts.join(' * ')} <= ${MAX_FAN_OUT} ?` : ''} ${calls};
        ${start} = ${result}[0]; ${changed.map((variable, n) => `${variable} = ${result}[${n + 2}];`).join(' ')}
        ${[...this.#postponed].map(([flag, code]) => `if (${flag}) { ${code} }`).join(' ')}
        ${[...this.exits].map((label) => `if (${result}[1] === '${label}') ${leave(label)}`).join(' ')}
        const pause = frame.control.pace(); if (pause) yield pause;
      }`,
    };
  }
}
