// Gives a SQLite column its type: the declared one if a sample bears it out, and else the narrowest that does.
import type { Spelling } from '../../../catalog/schema/foreign.ts';
import { numeric } from '../../../catalog/types/numeric.ts';
import { builtinTypes, describeType, type TypeId } from '../../../catalog/types/type.ts';
import type { ColumnDescription } from '../description.ts';
import { isText, isTime, NEUTRAL, TYPE } from '../types.ts';
import { formOfNumber, hasZone } from './times.ts';
import { readerFor, type Stored, showStored } from './values.ts';

type Choice = Readonly<{ type: TypeId; typmod: number }>;

const plain = (type: TypeId): Choice => ({ type, typmod: -1 });
const nameOf = ({ type, typmod }: Choice): string => describeType(NEUTRAL.catalog.type(type), typmod);

/** The first match wins. Each gives the declared type, and then what it may be widened to short of text. */
const DECLARED: readonly (readonly [RegExp, ...TypeId[]])[] = [
  [/^bool|^bit$/, TYPE.bool, TYPE.int8, TYPE.float8],
  [/^timestamptz|^timestamp.* with time zone|^datetimeoffset/, TYPE.timestamptz, TYPE.int8],
  [/datetime|^timestamp/, TYPE.timestamp, TYPE.int8],
  [/^date\b/, TYPE.date, TYPE.timestamp, TYPE.int8],
  [/^time\b/, TYPE.time, TYPE.timestamp, TYPE.int8],
  [/^uuid|^guid|^uniqueidentifier/, TYPE.uuid],
  [/^jsonb/, TYPE.jsonb],
  [/^json/, TYPE.json],
  [/(?<!po)int(?!erval)|serial/, TYPE.int8, TYPE.float8, TYPE.numeric],
  [/char|clob|text|string/, TYPE.text],
  [/blob|binary|bytea/, TYPE.bytea],
  [/real|floa|doub/, TYPE.float8, TYPE.numeric],
  [/^num|^dec|^money/, TYPE.numeric],
];

function declaredChoices(declared: string): Choice[] {
  const [, ...types] = DECLARED.find(([pattern]) => pattern.test(declared.toLowerCase())) ?? [];
  const choices = (types as TypeId[]).filter((type) => builtinTypes().has(type)).map(plain);
  const [, precision, scale = '0'] = /\(\s*([1-9]\d?)\s*(?:,\s*(\d\d?)\s*)?\)/.exec(declared) ?? [];
  if (choices[0]?.type !== TYPE.numeric || !precision) return choices;
  return [
    { type: TYPE.numeric, typmod: numeric.modifier?.parse([Number(precision), Number(scale)]) ?? -1 },
    ...choices,
  ];
}

function sampledChoices(values: readonly Stored[]): Choice[] {
  if (values.length > 0 && values.every((value) => typeof value === 'object')) return [plain(TYPE.bytea)];
  if (values.some((value) => typeof value === 'number')) return [TYPE.float8, TYPE.numeric].map(plain);
  return values.some((value) => typeof value === 'bigint') ? [TYPE.int8, TYPE.float8, TYPE.numeric].map(plain) : [];
}

export function spellingOf(type: TypeId, sample: readonly Stored[], declared: string): Spelling | undefined {
  if (isText(type)) return undefined;
  const formOf = (value: Stored): Spelling['form'] => {
    if (typeof value === 'object') return 'blob';
    return typeof value === 'string' ? 'text' : isTime(type) ? formOfNumber(Number(value)) : 'number';
  };
  const values = sample.filter((value) => value !== '');
  const counts = new Map<Spelling['form'], number>();
  for (const value of values) counts.set(formOf(value), (counts.get(formOf(value)) ?? 0) + 1);
  const [form] = [...counts].sort((a, b) => b[1] - a[1])[0] ?? [];
  if (!form) return isTime(type) ? { form: /int/i.test(declared) ? 'seconds' : 'text' } : undefined;
  const imitates = form === 'text' && (isTime(type) || type === TYPE.bool);
  // Digits are blanked, so that the catalog holds no row's value.
  const like = imitates ? String(values.findLast((value) => formOf(value) === form)).trim() : undefined;
  return { form, like: isTime(type) ? like?.replace(/\d/g, '0') : like };
}

export function typeColumn(
  declared: string,
  sample: readonly Stored[],
): Pick<ColumnDescription, 'type' | 'typmod' | 'note' | 'spelling' | 'unseen'> {
  const values = sample.filter((value) => value !== '');
  const given = declaredChoices(declared);
  if (given[0]?.type === TYPE.timestamp && values.length > 0) {
    if (values.every((value) => typeof value === 'string' && hasZone(value))) given[0] = plain(TYPE.timestamptz);
  }
  const choices = [...(given.length > 0 ? given : sampledChoices(values)), plain(TYPE.text), plain(TYPE.bytea)];
  let choice = plain(TYPE.bytea);
  let misfit: Stored | undefined;
  for (choice of choices) {
    const read = readerFor(choice);
    const found = values.find((value) => read(value) === undefined);
    if (found === undefined) break;
    // The note names the first choice, so the value must be one that it too refuses.
    if (readerFor(choices[0] as Choice)(found) === undefined) misfit = found;
  }
  const note =
    misfit === undefined
      ? undefined
      : `it holds values such as ${showStored(misfit)}, which ${nameOf(choices[0] as Choice)} cannot`;
  return { ...choice, note, spelling: spellingOf(choice.type, values, declared), unseen: values.length === 0 };
}

const WIDENINGS: readonly (readonly TypeId[])[] = [
  [TYPE.bool, TYPE.int8, TYPE.numeric],
  [TYPE.int8, TYPE.float8, TYPE.numeric],
  [TYPE.date, TYPE.timestamp, TYPE.timestamptz],
];

/** One column for two files' columns of the same name. */
export function commonColumn(a: ColumnDescription, b: ColumnDescription): ColumnDescription {
  const shared = {
    notNull: a.notNull && b.notNull,
    compares: a.compares ?? b.compares,
    distinct: Math.max(a.distinct ?? 0, b.distinct ?? 0) || undefined,
  };
  if (b.unseen && (!a.unseen || a.declared)) return { ...a, ...shared };
  if (a.unseen) return { ...b, ...shared };
  if (a.type === b.type)
    return { ...a, ...shared, typmod: a.typmod === b.typmod ? a.typmod : -1, note: a.note ?? b.note };
  const spelledAsWords = [a, b].some(({ type, spelling }) => type === TYPE.bool && spelling?.form === 'text');
  const chain = spelledAsWords
    ? undefined
    : WIDENINGS.find((types) => types.includes(a.type) && types.includes(b.type));
  const otherwise = a.type === TYPE.bytea || b.type === TYPE.bytea ? TYPE.bytea : TYPE.text;
  const type = chain?.findLast((candidate) => candidate === a.type || candidate === b.type) ?? otherwise;
  const note = a.note ?? b.note ?? `it is ${nameOf(a)} in some files and ${nameOf(b)} in others`;
  return { ...a, ...shared, ...plain(type), note };
}
