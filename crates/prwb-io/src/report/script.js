// Adds searching, sorting, tips and saving to a page that reads without them.
// Text from the page is only ever set as text, never as markup.
"use strict";
const SVG = "http://www.w3.org/2000/svg";
const INK = "#1b2130", PAPER = "#ffffff";
const MOST_MARKED = 300, MOST_NAMED = 4, MORE_ROWS = 200, PNG_SCALE = 4;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function draw(tag, attributes, text = "") {
  const element = document.createElementNS(SVG, tag);
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  element.textContent = text;
  return element;
}

const tip = document.body.appendChild(make("div", { id: "tip", role: "status", hidden: true }));

function showTip(text, svg, { x, y }) {
  const at = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
  Object.assign(tip, { textContent: text, hidden: false });
  tip.style.left = 0;
  const { offsetWidth: width, offsetHeight: height } = tip;
  const room = document.documentElement.clientWidth - width - 4;
  tip.style.left = `${Math.max(4, Math.min(at.x - width / 2, room))}px`;
  tip.style.top = `${at.y - height - 12 > 0 ? at.y - height - 12 : at.y + 14}px`;
}

// The spots of a figure are its dots, or the cells of its heat map.
function spotsOf(svg) {
  const grid = svg.querySelector("[data-cells]");
  if (!grid) {
    const spots = all("[data-measure]", svg).map((dot) => {
      // The browser's own tip would cover ours.
      const text = dot.textContent;
      dot.replaceChildren();
      const [x, y] = ["cx", "cy"].map((name) => +dot.getAttribute(name));
      return { x, y, text, measure: dot.dataset.measure };
    });
    for (const [[x, y], measure, text] of JSON.parse(svg.querySelector("[data-dots]")?.dataset.dots ?? "[]"))
      spots.push({ x, y, text, measure: `${measure}` });
    return { spots: spots.sort((a, b) => a.x - b.x), stride: 1, reach: 10 };
  }
  const { rows, columns, measures, unit, values } = JSON.parse(grid.dataset.cells);
  const [left, top, width, height] = ["x", "y", "width", "height"].map((name) => +grid.getAttribute(name));
  const [dx, dy] = [width / columns.length, height / rows.length];
  const spots = values.split(" ").map((value, at) => {
    const [i, j] = [Math.floor(at / columns.length), at % columns.length];
    const text = `${rows[i]} × ${columns[j]}\n${unit}: ${value}`;
    const measure = i === j ? measures[i]?.toString() : undefined;
    return { x: left + dx * (j + 0.5), y: top + dy * (i + 0.5), text, measure };
  });
  return { spots, stride: columns.length, reach: Math.hypot(dx, dy) / 2 };
}

const figures = [];
let roster;

// Rings the measures in every figure. `layer` keeps a passing hover apart from a choice.
function mark(layer, measures) {
  const wanted = new Set(measures.slice(0, MOST_MARKED));
  for (const figure of figures) {
    figure[layer]?.remove();
    if (!wanted.size) continue;
    const { svg } = figure, width = svg.viewBox.baseVal.width;
    const group = (figure[layer] = svg.appendChild(draw("g", { class: `marked ${layer}` })));
    for (const { x, y, measure } of figure.load().spots.filter((spot) => wanted.has(spot.measure))) {
      group.append(ring(x, y));
      if (wanted.size > MOST_NAMED || layer === "hovered") continue;
      const name = [...(roster?.name(measure) ?? "")], side = x < width / 2 ? 1 : -1;
      const text = name.length > 22 ? `${name.slice(0, 10).join("")}…${name.slice(-10).join("")}` : name.join("");
      const place = { x: x + 10 * side, y: y + 4, "text-anchor": side > 0 ? "start" : "end", "font-weight": "bold" };
      group.append(draw("text", { ...place, stroke: PAPER, "stroke-width": 3, fill: PAPER }, text));
      group.append(draw("text", { ...place, fill: INK }, text));
    }
  }
}

const ring = (cx, cy) => draw("circle", { cx, cy, r: 7, fill: "none", stroke: INK, "stroke-width": 1.8 });

function explore(svg) {
  let loaded, current = -1, cursor;
  const load = () => (loaded ??= spotsOf(svg));
  figures.push({ svg, load });
  const visit = (at) => {
    const spot = load().spots[(current = at)];
    cursor?.remove();
    mark("hovered", spot?.measure ? [spot.measure] : []);
    tip.hidden = true;
    if (!spot) return;
    cursor = svg.appendChild(ring(spot.x, spot.y));
    showTip(spot.text, svg, spot);
  };
  const nearest = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    let [best, least] = [-1, load().reach];
    load().spots.forEach((spot, at) => {
      const gap = Math.hypot(spot.x - x, spot.y - y);
      if (gap <= least) [best, least] = [at, gap];
    });
    return best;
  };
  const choose = () => {
    const measure = load().spots[current]?.measure;
    if (measure) roster?.choose(measure, true);
  };
  svg.tabIndex = 0;
  svg.onpointermove = (event) => nearest(event) === current || visit(nearest(event));
  svg.onclick = (event) => (visit(nearest(event)), choose());
  svg.onpointerleave = (event) => event.pointerType === "touch" || visit(-1);
  svg.onblur = () => visit(-1);
  // A browser scrolls to what has the focus only after this event.
  svg.onfocus = () => svg.matches(":focus-visible") && requestAnimationFrame(() => visit(Math.max(current, 0)));
  svg.onkeydown = (event) => {
    const { spots, stride } = load();
    const step = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: stride, ArrowUp: -stride, End: Infinity, Home: -Infinity }[event.key];
    if (event.key === "Enter") choose();
    if (event.key === "Escape") visit(-1);
    if (!step) return;
    event.preventDefault();
    visit(Math.max(0, Math.min(current + step, spots.length - 1)));
  };
}

function offerFiles(svg) {
  const source = () => `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
  const save = (blob, kind) => {
    const href = URL.createObjectURL(blob);
    make("a", { href, download: `${svg.dataset.name}.${kind}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const savers = {
    SVG: () => save(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }), "svg"),
    PNG: async () => {
      const image = make("img", { src: source() });
      await image.decode();
      const canvas = make("canvas", { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height });
      canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
      canvas.toBlob((blob) => save(blob, "png"));
    },
  };
  const buttons = Object.entries(savers).map(([kind, onclick]) => make("button", { onclick }, `Save ${kind}`));
  svg.after(make("div", { className: "save" }, ...buttons));
}

function enliven(box) {
  const rows = all("tbody tr", box), [table, body] = ["table", "tbody"].map((tag) => box.querySelector(tag));
  const headers = all("th", table), headings = headers.map((header) => header.textContent);
  const first = +box.dataset.first, isLinked = Boolean(rows[0]?.dataset.measure);
  let sorted = rows, found = rows, limit = first, chosen, texts, byMeasure;
  const search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search the table" });
  const count = make("span", { role: "status" });
  const more = make("button", { onclick: () => ((limit += MORE_ROWS), show()) }, "Show more");
  const rowOf = (measure) => (byMeasure ??= new Map(rows.map((row) => [row.dataset.measure, row]))).get(measure);

  function show() {
    const shown = found.slice(0, limit);
    if (chosen && !shown.includes(chosen)) shown.unshift(chosen);
    for (const row of shown) {
      [...row.cells].forEach((cell, at) => (cell.dataset.heading = headings[at]));
      row.classList.toggle("chosen", row === chosen);
      if (isLinked) row.tabIndex = 0;
    }
    const focused = document.activeElement;
    body.replaceChildren(...shown);
    if (shown.includes(focused)) focused.focus();
    const [some, every] = [Math.min(limit, found.length), found.length].map((n) => n.toLocaleString("en"));
    count.textContent = `${some} of ${every} ${search.value ? "matching " : ""}rows`;
    more.hidden = limit >= found.length;
    if (isLinked) mark("chosen", (chosen ? [chosen] : found === sorted ? [] : found).map((row) => row.dataset.measure));
  }

  function filter() {
    const query = search.value.trim().toLowerCase();
    found = sorted;
    if (query) {
      texts ??= new Map(rows.map((row) => [row, row.textContent.toLowerCase()]));
      const isMatch = (cell) => cell.textContent.toLowerCase().includes(query);
      const byName = ({ cells: [name] }) => isMatch(name) + (name.textContent.length === query.length && isMatch(name));
      // The whole row's text rules most out, without a look at their cells.
      found = sorted.filter((row) => texts.get(row).includes(query) && [...row.cells].some(isMatch));
      found = [2, 1, 0].flatMap((grade) => found.filter((row) => byName(row) === grade));
}
    [limit, chosen] = [first, undefined];
    show();
  }

  function sort(header, at) {
    const isNumeric = header.classList.contains("number");
    const rising = header.ariaSort ? header.ariaSort === "descending" : !isNumeric;
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", rising ? "ascending" : "descending");
    const compare = isNumeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const keyed = rows.map((row) => [(isNumeric ? parseFloat : String)(row.cells[at].textContent), row]);
    const isBlank = (key) => key === "" || Number.isNaN(key);
    keyed.sort(([a], [b]) => isBlank(a) - isBlank(b) || (rising ? compare(a, b) : compare(b, a)));
    sorted = keyed.map(([, row]) => row);
    filter();
  }

  headers.forEach((header, at) => header.replaceChildren(make("button", { onclick: () => sort(header, at) }, headings[at])));
  box.querySelector("details")?.remove();
  box.classList.add("live");
  search.oninput = filter;
  if (isLinked || rows.length > first) box.before(make("div", { className: "controls" }, search, count, more));
  show();
  if (!isLinked) return;
  roster = {
    name: (measure) => rowOf(measure)?.cells[0].textContent,
    choose: (measure, always) => {
      chosen = always || chosen !== rowOf(measure) ? rowOf(measure) : undefined;
      show();
    },
  };
  const measureAt = (event) => event.target.closest("tr")?.dataset.measure;
  for (const kind of ["pointerover", "focusin"]) body.addEventListener(kind, (event) => mark("hovered", [measureAt(event)]));
  for (const kind of ["pointerleave", "focusout"]) body.addEventListener(kind, () => mark("hovered", []));
  body.onclick = (event) => getSelection().isCollapsed && roster.choose(measureAt(event));
  body.onkeydown = (event) => event.key === "Enter" && roster.choose(measureAt(event));
}

for (const svg of all("svg")) {
  offerFiles(svg);
  if (svg.querySelector("[data-measure], [data-dots], [data-cells]")) explore(svg);
}
all(".table").forEach(enliven);
addEventListener("wheel", () => (tip.hidden = true), { passive: true });
addEventListener("touchmove", () => (tip.hidden = true), { passive: true });
addEventListener("beforeprint", () => all("body > details").forEach((details) => (details.open = true)));
