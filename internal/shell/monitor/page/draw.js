// Elements are built one by one and strings only ever become text nodes, so
// nothing that the status says can be taken for markup.

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Text that a reader has selected stands still until they let go, so that they can copy it.
const selected = (element) => !getSelection().isCollapsed && getSelection().containsNode(element, true);

export function setText(element, text) {
  if (element.textContent !== text && !selected(element)) element.textContent = text;
}

// setChildren replaces an element's children if they would read or look different.
export function setChildren(element, children) {
  const same = children.length === element.children.length && children.every((child, i) => child.isEqualNode(element.children[i]));
  if (!same && !selected(element)) element.replaceChildren(...children);
}

// prose sets what a sentence has between backticks as code.
export function prose(sentence) {
  const parts = sentence.split(/`([^`]+)`/);
  return html("span", {}, ...parts.map((part, i) => (i % 2 ? html("code", {}, part) : part)));
}

// setRows takes a class and the cells of each row. A cell carries its column's name, which a phone shows beside it.
export function setRows(table, rows) {
  const labels = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  const cell = (content, i) => html("td", { "data-label": labels[i] }, content);
  setChildren(table.tBodies[0], rows.map(([className, cells]) => html("tr", { class: className }, ...cells.map(cell))));
}

// sparkline draws values from zero up, across the element's width.
export function sparkline(element, values) {
  const top = Math.max(...values) || 1;
  const points = values.map((v, i) => `${(100 * i) / (values.length - 1)},${20 - (20 * v) / top}`).join(" ");
  fill(element, { viewBox: "0 0 100 20", preserveAspectRatio: "none" }, []).replaceChildren();
  if (values.length < 2) return;
  element.append(
    svg("polygon", { class: "spark-area", points: `0,20 ${points} 100,20` }),
    svg("polyline", { class: "spark", points }),
  );
}
