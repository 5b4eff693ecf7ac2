// Elements are built, never parsed from strings, so whatever comes from the database stays text.
export type Child = Node | string;

export const byId = <E extends HTMLElement>(id: string): E => document.getElementById(id) as E;

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function svg(tag: string, attributes: Record<string, string | number>, ...children: Child[]): SVGElement {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

export const note = (className: string, text: string) => html('p', { className }, text);

export const button = (label: string, onclick: () => unknown, disabled = false) =>
  html('button', { type: 'button', onclick, disabled }, label);

export function table(headings: readonly Child[], rows: readonly (readonly Child[])[]): HTMLTableElement {
  const line = (tag: 'th' | 'td', cells: readonly Child[]) =>
    html('tr', {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html(
    'table',
    {},
    html('thead', {}, ...(headings.length > 0 ? [line('th', headings)] : [])),
    html('tbody', {}, ...rows.map((row) => line('td', row))),
  );
}

export function group(children: readonly Child[]): DocumentFragment {
  const fragment = new DocumentFragment();
  fragment.append(...children);
  return fragment;
}

/** Fills a panel, with the error if that fails. An unchanged one is left alone, and so keeps its focus. */
export async function fill(id: string, content: () => Promise<Child[]>): Promise<void> {
  const next = html('div', {}, ...(await content().catch((error) => [note('error', error.message)])));
  // A button that is replaced while it is held down would lose its click.
  while (byId(id).matches(':active')) await new Promise((resolve) => setTimeout(resolve, 100));
  if (!next.isEqualNode(byId(id).firstChild)) byId(id).replaceChildren(next);
}

export const counted = (count: number, what: string): string =>
  `${count.toLocaleString('en')} ${what}${count === 1 ? '' : 's'}`;

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}
