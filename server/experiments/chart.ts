// Small line and bar charts, two abreast, as one SVG image that needs nothing else.

export interface Series {
  readonly name: string;
  /** One for each of the panel's steps. */
  readonly values: readonly number[];
  /** Drawn as a grey dashed line. */
  readonly isIdeal?: boolean;
}

export interface Panel {
  readonly title: string;
  readonly xLabel?: string;
  /** Evenly spaced. */
  readonly steps: readonly (string | number)[];
  readonly series: readonly Series[];
  /** Panels that name the same one have the same vertical axis. */
  readonly scaleGroup?: string;
  /** Bars show only the first series. */
  readonly style?: 'bars' | 'log';
}

const PANEL = { width: 440, height: 270, left: 62, right: 22, top: 34, bottom: 50 };
const PLOT = { width: PANEL.width - PANEL.left - PANEL.right, height: PANEL.height - PANEL.top - PANEL.bottom };
const HEAD = 66;
/** Okabe and Ito's, which the colour-blind can tell apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9'];
const [GREY, FAINT] = ['#5b6b75', '#dde4e8'];

type Attributes = Record<string, string | number>;

const escaped = (text: string): string => text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);

function element(tag: string, attributes: Attributes, ...children: string[]): string {
  const written = Object.entries(attributes).map(
    ([name, value]) => ` ${name}="${typeof value === 'number' ? Number(value.toFixed(1)) : escaped(value)}"`,
  );
  return `<${tag}${written.join('')}>${children.join(tag === 'text' ? '' : '\n')}</${tag}>`;
}

const label = (x: number, y: number, text: string | number, more: Attributes = {}): string =>
  element('text', { x, y, ...more }, escaped(typeof text === 'number' ? numberText(text) : text));

const numberText = (value: number): string => value.toLocaleString('en', { maximumSignificantDigits: 3 });

/** Round values that take in all of `values`, and the height at which any value is drawn. */
function axisFor(values: readonly number[], isLog: boolean): { ticks: number[]; y(value: number): number } {
  const positive = values.filter((value) => value > 0);
  const most = positive.length > 0 ? Math.max(...positive) : 1;
  if (isLog) {
    const low = Math.floor(Math.log10(Math.min(most, ...positive)));
    const decades = Math.max(1, Math.ceil(Math.log10(most)) - low);
    return {
      ticks: Array.from({ length: decades + 1 }, (_, i) => 10 ** (low + i)),
      y: (value) => PLOT.height * (1 - Math.max(0, Math.log10(value) - low) / decades),
    };
  }
  const unit = 10 ** Math.floor(Math.log10(most / 5));
  const step = unit * ([1, 2, 5].find((factor) => most <= 5 * factor * unit) ?? 10);
  const count = Math.ceil(most / step);
  return {
    ticks: Array.from({ length: count + 1 }, (_, i) => i * step),
    y: (value) => PLOT.height * (1 - value / (count * step)),
  };
}

const strokeOf = ({ name, isIdeal }: Series, names: readonly string[]): Attributes =>
  isIdeal
    ? { stroke: GREY, 'stroke-dasharray': '4 4' }
    : { stroke: COLOURS[names.indexOf(name) % COLOURS.length] as string, 'stroke-width': 2 };

function drawPanel(panel: Panel, all: readonly Panel[], names: readonly string[]): string[] {
  const { title, xLabel = '', steps, series, style, scaleGroup } = panel;
  const alike = scaleGroup ? all.filter((other) => other.scaleGroup === scaleGroup) : [panel];
  const { ticks, y } = axisFor(
    alike.flatMap((one) => one.series.flatMap(({ values }) => values)),
    style === 'log',
  );
  const slot = PLOT.width / steps.length;
  const x = (step: number) => slot * (step + 0.5);
  const centred = { 'text-anchor': 'middle' };
  const bars = () =>
    (series[0]?.values ?? []).flatMap((value, i) => [
      element('rect', {
        x: x(i) - slot * 0.3,
        y: y(value),
        width: slot * 0.6,
        height: PLOT.height - y(value),
        fill: '#17788c',
      }),
      label(x(i), y(value) - 4, value, centred),
    ]);
  const lines = () =>
    series.flatMap((one) => {
      const stroke = strokeOf(one, names);
      const points = one.values.map((value, i) => `${x(i).toFixed(1)},${y(value).toFixed(1)}`).join(' ');
      const dots = one.values.map((value, i) =>
        element('circle', { cx: x(i), cy: y(value), r: 3, fill: `${stroke.stroke}` }),
      );
      return [element('polyline', { points, fill: 'none', ...stroke }), ...(one.isIdeal ? [] : dots)];
    });
  return [
    label(20 - PANEL.left, -20, title, { 'font-weight': 'bold' }),
    ...ticks.flatMap((tick) => [
      element('line', { x1: 0, x2: PLOT.width, y1: y(tick), y2: y(tick), stroke: FAINT }),
      label(-6, y(tick) + 4, tick, { 'text-anchor': 'end', fill: GREY }),
    ]),
    ...steps.map((step, i) => label(x(i), PLOT.height + 17, step, { ...centred, fill: GREY })),
    label(PLOT.width / 2, PLOT.height + 35, xLabel, { ...centred, fill: GREY }),
    ...(style === 'bars' ? bars() : lines()),
  ];
}

export function drawChart(title: string, caption: string, panels: readonly Panel[]): string {
  const lines = panels.flatMap(({ series, style }) => (style === 'bars' ? [] : series));
  const distinct = [...new Map(lines.map((one) => [one.name, one])).values()];
  const names = distinct.map(({ name }) => name);
  let x = 20;
  const legend = distinct.flatMap((one) => {
    const start = x;
    x += 44 + 6.6 * one.name.length;
    return [
      element('line', { x1: start, x2: start + 20, y1: 48, y2: 48, ...strokeOf(one, names) }),
      label(start + 25, 52, one.name),
    ];
  });
  const head = legend.length > 0 ? HEAD : HEAD - 24;
  const drawn = panels.map((panel, i) => {
    const [left, top] = [(i % 2) * PANEL.width + PANEL.left, head + (i >> 1) * PANEL.height + PANEL.top];
    return element('g', { transform: `translate(${left} ${top})` }, ...drawPanel(panel, panels, names));
  });
  const [width, height] = [2 * PANEL.width, head + Math.ceil(panels.length / 2) * PANEL.height + 24];
  const style = { 'font-family': 'system-ui, sans-serif', 'font-size': 12, fill: '#1b2830' };
  return `${element(
    'svg',
    { xmlns: 'http://www.w3.org/2000/svg', width, height, viewBox: `0 0 ${width} ${height}`, ...style },
    element('title', {}, escaped(title)),
    element('rect', { width, height, fill: '#fff' }),
    label(20, 27, title, { 'font-size': 16, 'font-weight': 'bold' }),
    ...legend,
    ...drawn,
    label(20, height - 12, caption, { fill: GREY }),
  )}\n`;
}
