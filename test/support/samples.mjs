// Literals of each type, ordinary and extreme, with a few that are not valid.
const list = (text) => text.split(/ \| |\s*\n\s*/).map((item) => item.replaceAll('␣', ' ').replace(/^∅$/, ''));

const timestamps =
  list(`2024-02-29 13:45:56.789012 | 1999-12-31 23:59:59.5 | 2021-03-14 02:30 | 2021-11-07 01:30 | epoch
  0044-03-15 12:00 BC | 1883-11-18 11:00 | 2001-01-31 | 2600-07-04 04:05:06+05:30 | infinity | -infinity
  Feb 10 17:32:01 1997 PST | 19970210 173201 America/New_York | 1997.041 17:32:01 | 2005-01-01 00:00:01 | J2451187.5`);
const times = list('00:00 | 24:00 | 13:45:56.789012 | 11:59:59.99 PM | 040506 | 04:05-08:30 | 1:02:03 EDT | 12:00+14');
const floats =
  list(`0 | -0 | 1 | -1 | 0.5 | 2.5 | -3.5 | 10 | 30 | 123.456 | 1e-7 | 1e20 | -98765.4321 | 0.1 | NaN | Infinity
  -Infinity | 3.4e38 | 1e-40`);
const jsons =
  list(`null | true | 1.50 | -7 | "a" | "2020-01-02" | [] | {} | [1, "a", null, [2, 3]] | ["a", "b"] | "é\\n"
  {"a": 1, "b": [1, 2, {"c": null}], "aa": {"a": "x"}} | {"b":2,"a":1,"a":3} | [{"a": 1}, {"a": 2.5}] | ␣[1e2 ]␣`);
const words = list(
  `∅ | a | abc | Hello World | ␣␣pad␣␣ | a,b,,c | , | ünï😀code | b | it's | a\\b | %b% | _ | 12 | -1 | ab+ | 0`,
);
const figures = list(`[(1,2),(3,4)] | ((3,-2),(1,4.5)) | (1,2),(3,5) | 1,2,3,4 | (0,0,6,2) | ␣[ 1 , 2 , 3 , 9 ]␣ | (1,2)
  ((NaN,1),(2,3)) | ((1,2),(3,4),(5,0)) | [(1,2),(3,4) | ((1,2),(3,4)] | (1,2,3) | [] | (a,b),(c,d)`);
const bits = list('∅ | 0 | 1 | 1010 | 0110 | 11111111 | 100000001 | x1f');
const integerRanges = list('empty | (,) | [1,5) | (1,5] | [5,9] | [3,3] | (,3) | [7,) | [2,4) | (4,5) | [9,1]');
const integerMultiranges = list('{} | {(,)} | {[1,3),[5,9)} | {[3,5)} | {(,2),[4,6],[8,)} | {[1,2],[2,7),empty}');

export const SAMPLES = {
  bool: list('t | f'),
  int2: list('0 | 1 | -1 | 7 | 255 | 32767 | -32768'),
  int4: list('0 | 1 | -1 | 2 | 3 | 5 | -3 | 12 | 31 | 100 | 2024 | 2147483647 | -2147483648'),
  int8: list('0 | 1 | -1 | 6 | 21 | 4294967296 | 9007199254740993 | 9223372036854775807 | -9223372036854775808'),
  float4: floats,
  float8: [...floats, '1.7e308', '5e-324', '0x1.8p3', '-0x.1p-1070', '0x1p1024'],
  numeric:
    list(`0 | 0.00 | 1 | -1 | 2 | 10 | 0.5 | -2.50 | 1.0001 | 123.456 | 0.000123 | 9999.9995 | -98765.4321 | 1e20 | NaN
    Infinity | -Infinity | 12345678901234567890.123456789 | 17`),
  text: words,
  varchar: words,
  bpchar: words,
  name: words,
  bytea: list('∅ | abc | \\x00ff10 | \\x61 | a\\\\b\\001 | \\xc3a9'),
  date: list(
    '2024-02-29 | 1999-12-31 | 2021-01-03 | 0044-03-15 BC | 1/8/99 | 1999-Jan-08 | infinity | -infinity | 300000-01-01',
  ),
  time: times,
  timetz: times,
  timestamp: timestamps,
  timestamptz: timestamps,
  interval:
    list(`0 | 1 day | -1 mon | 1 year 2 mons 3 days 04:05:06.789 | -1 day +2 hours | 36 hours | 1.5 weeks ago | 15 min
    P1Y2M3DT4H5M6S | 1-2 | 3 4:05:06 | -0.000001 sec | 1 mon -31 days -00:00:01 | 100000 years`),
  uuid: list(
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 | {A0EEBC999C0B4EF8BB6D6BB9BD380A12} | 00000000-0000-0000-0000-000000000000',
  ),
  json: jsons,
  jsonb: jsons,
  jsonpath:
    list(`$ | $.a | strict $.a | $[*] | $.b[last].c | $.** | $[*] ? (@.a > 1) | $.a + 1 | -$[0] | $.size() | $.*.type()
    $[0 to 1] | $ like_regex "^a" | exists($.a) | $.keyvalue() | $.datetime() | $[*] == "a" | $.double() | $a`),
  point: list('(1,2) | 3.5 , -4 | (0,0) | (1.0000001,2) | (NaN,Infinity) | (1e300,-1e-300) | (1,2 | (1 2) | (1,1e500)'),
  lseg: figures,
  box: figures,
  line: [...figures, ...list('{1,-1,0} | { 0 , 3, NaN } | {0,0,1} | {1,2} | (1,1),(1,1) | (3,1),(3,2) | (1,3),(2,3)')],
  path: figures,
  polygon: figures,
  circle: list('<(1,2),3> | ((1,2),3) | (1,2),3 | 1,2,0 | ␣< ( 1 , 2 ) , NaN > | <(1,2),-1> | <(1,2),3 | (1,2,3)'),
  inet: list(
    '192.168.1.5 | 192.168.1.5/24 | 10.0.0.0/8 | 0.0.0.0/0 | 255.255.255.255 | ::1 | 2001:db8::1:0:0:1/64 | ::ffff:1.2.3.4',
  ),
  cidr: list(
    '192.168.1 | 10 | 10.1.2.3 | 128.1 | 0/0 | 2001:db8::/32 | ::ffff:1.2.3.0/120 | ::/0 | 10:23::8000/113 | 1:0:0:1::/64',
  ),
  macaddr: list('08:00:2b:01:02:03 | 08002b-010204 | ffff.0000.ffff'),
  macaddr8: list('08:00:2b:01:02:03 | 08-00-2b-01-02-03-04-05'),
  bit: bits,
  varbit: bits,
  pg_lsn: list('0/0 | 16/B374D848 | FFFFFFFF/FFFFFFFF'),
  tsvector: list("∅ | a b | a:1 b:2A c:3,5B | cat:3 'it''s':1C a:2 | ab:4 b:5 a:1,9"),
  tsquery: list('∅ | a | a & b | a <-> b | !a|c:B | a:* <2> (b|!c) | cat & !dog'),
  int4range: integerRanges,
  numrange: integerRanges,
  int4multirange: integerMultiranges,
  nummultirange: integerMultiranges,
  _text: list('{} | {a} | {b,1} | {b,-1,c} | {0} | {aa,z} | {a,NULL} | {{a,1},{b,2}} | {3,0} | {9}'),
};

const units =
  list(`microseconds | ms | second | minute | hour | day | week | month | quarter | year | decade | century | millennium
  dow | isodow | doy | isoyear | julian | epoch | timezone | timezone_hour | timezone_minute | fortnight`);
const zones = list(
  'UTC | America/New_York | asia/kolkata | PST | MSK | UTC+3 | +05:30 | EST5EDT | Australia/Lord_Howe | Nowhere',
);
const dateTemplates =
  list(`YYYY-MM-DD HH24:MI:SS.US | FMDay, FMDDth FMMonth Y,YYY BC | Dy Mon DD HH12:MI am TZ OF | IYYY-IW-ID IDDD
  J Q W WW CC RM rm | YY DDD SSSS MS FF2 | "at" HH24"h" TZH:TZM | YYYYMMDD | DD/MM/YY | Mon DD YYYY`);
const numberTemplates =
  list(`999 | 9,999.99 | FM9,999.099 | 0000.00 | S999D9 | 999.9S | 999MI | PL999 | SG99.9 | 9999PR | FM999.999
  RN | FMrn | 999th | 99V99 | 9.99EEEE | L999G999 | "x"9 9 9 | FM.99 | 99999999999999999999.9999999999`);
const patterns =
  list(`a | b+ | ^(.)(.*)$ | (a|ab)(c|bcd)? | \\w+? | (?i)L+ | \\s* | [^a-c] | (l)\\1 | \\mw | (?<=a). | o(?!r) | ( | (.*?)(\\d+)
  (a*)* | [[:upper:]] | .{2} | ∅ | ,`);

/** Where a text argument has a meaning of its own: the function's name, then samples for each position. */
export const MEANINGFUL_TEXT = [
  [/^(extract|date_part|date_trunc)$/, () => [units, undefined, zones]],
  [/^(timezone|make_timestamptz)$/, () => Array(7).fill(zones)],
  [/^to_char$/, ([type]) => [undefined, /time|interval/.test(type) ? dateTemplates : numberTemplates]],
  [/^to_number$/, () => [list('123 | -1,234.56 | 12.5- | <42> | ␣0012.30 | +5 | 1st | x'), numberTemplates]],
  [
    /^to_(date|timestamp)$/,
    () => [
      list('2024-02-29 13:45:56.789 | 20240230 | 5/6/07 | Mar 3 1999 | 2020-53-7 | 99 365 | Mon Jan 05 03:04 pm'),
      dateTemplates,
    ],
  ],
  [/^(regexp_|!?~\*?$|substring)/, () => [words, patterns, ...Array(5).fill(list('∅ | g | i | n | <\\1\\&>'))]],
  [/^(en|de)code$/, () => [list('YWJj | 00ff | a\\001 | YQ== | 0'), list('hex | base64 | escape')]],
  [/^(convert|length)/, () => [undefined, list('UTF8 | latin1 | WIN1251 | none'), list('utf-8 | LATIN9')]],
  [/^format$/, () => [list('%s | %I.%L | %5s/%-5s | %2$s %1$s | %*s | %% %z')]],
];
