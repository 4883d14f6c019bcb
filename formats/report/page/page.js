"use strict";
// Everything from the model goes into the page as a text node, never as markup.

const [report, { title, sides, rows }] = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function abbreviated(value) {
  const prefixes = ["", "k", "M", "G", "T"];
  let step = 0;
  for (; value >= 999.5 && step < prefixes.length - 1; ++step) value /= 1000;
  return `${Number(value.toPrecision(3))}${prefixes[step]}`;
}

function withUnit(cost) {
  if (report.unit !== "ns") return `${abbreviated(cost)} ${report.unit}`.trim();
  const units = ["ns", "µs", "ms", "s"];
  let step = 0;
  for (; cost >= 999.5 && step < units.length - 1; ++step) cost /= 1000;
  return `${Number(cost.toPrecision(3))} ${units[step]}`;
}

// The summary

const kMostGroups = 200;
const kMostStretches = 2000;

function showOutcome() {
  const { cost_before: before, cost_after: after } = report;
  const percent = Number(((100 * Math.abs(before - after)) / before).toPrecision(3));
  const change =
    before === after
      ? `stays at ${withUnit(after)}`
      : `${after < before ? "fell" : "rose"} by ${percent}%, ` +
        `from ${withUnit(before)} to ${withUnit(after)}`;
  const limit = report.stop_reason.replace("_", " ");
  document.title = byId("title").textContent = title;
  byId("outcome").textContent =
    `The cost on ${report.backend} ${change}. ` +
    `The result is ${report.proven_optimal ? "" : "not "}proven optimal. ` +
    `The search took ${report.seconds.toFixed(2)} s` +
    (report.stop_reason === "saturated" ? "." : ` and hit its ${limit}.`);
}

function showDearest() {
  for (const { module, op, count, cost, reason, advice } of report.dearest.slice(0, kMostGroups)) {
    const share = `${Math.round((100 * cost) / report.cost_after)}%`;
    const numbers = [share, withUnit(cost), `${count}`].map((text) => element("td", { className: "number" }, text));
    const verdict = reason ? `No: ${[reason, advice].filter(Boolean).join("; ")}` : "Yes";
    const texts = [op, module, verdict].map((text) => element("td", {}, text));
    byId("dearest").tBodies[0].append(element("tr", {}, ...numbers, ...texts));
  }
}

// Each stretch of nodes is as long as it takes.
function showStretches() {
  const whole = Math.max(report.cost_before, report.cost_after) || 1;
  for (const [side, stretches] of [["Before", report.stretches_before], ["After", report.stretches_after]]) {
    const parts = stretches.slice(0, kMostStretches).map(({ delegated, nodes, cost }) =>
      element("div", {
        className: delegated ? "after" : "removed",
        style: `width: ${(100 * cost) / whole}%`,
        title: `${nodes} nodes, ${withUnit(cost)}`,
      }),
    );
    const count = stretches.filter((stretch) => stretch.delegated).length;
    byId("stretches").tBodies[0].append(
      element("tr", {},
        element("td", { className: "number" }, side),
        element("td", {}, element("div", { className: "strip" }, ...parts)),
        element("td", { className: "number" }, `${count} delegated`)),
    );
  }
}

function showOperators() {
  const totals = [report.before, report.after].map((side) => new Map(Object.entries(side)));
  const figures = (op, key) => totals.map((side) => side.get(op)?.[key] ?? 0);
  const peak = (op) => Math.max(...figures(op, "cost"));
  const gain = (op) => Math.abs(figures(op, "cost").reduce((before, after) => before - after));
  const ops = [...new Set(totals.flatMap((side) => [...side.keys()]))];
  ops.sort((a, b) => gain(b) - gain(a) || peak(b) - peak(a));
  const longest = ops.reduce((most, op) => Math.max(most, peak(op)), 0) || 1;
  for (const op of ops) {
    const cells = ["count", "overhead_bytes", "cost"].map((key) => {
      const [before, after] = figures(op, key).map(key === "count" ? String : abbreviated);
      return element("td", { className: "number" }, before === after ? after : `${before} → ${after}`);
    });
    const bars = figures(op, "cost").map((cost, side) =>
      element("div", { className: ["before", "after"][side], style: `width: ${(100 * cost) / longest}%` }),
    );
    byId("operators").tBodies[0].append(
      element("tr", {}, element("td", {}, op), ...cells, element("td", { className: "bars" }, ...bars)),
    );
  }
}

// The explanations

const kEntriesPerPage = 200;
const sources = new Map(Object.entries(report.sources));
// By side of the comparison, and by name.
const remarks = [new Map(), new Map()];

// Each entry is a node of graph `side`: its name, its operator, its bytes if any, and a remark.
function showExplanations(id, heading, side, column, entries) {
  if (entries.length === 0) return;
  for (const { name, remark } of entries) remarks[side].set(name, `${heading}: ${remark}`);
  const body = element("tbody", {});
  const scroller = element("div", { className: "scroller" });
  const addPage = () => {
    const page = entries.slice(body.rows.length, body.rows.length + kEntriesPerPage);
    for (const { name, op, bytes, remark } of page) {
      const link = element("button", { className: "link", onclick: () => goToName(side, name) }, name);
      const source = side === 1 && sources.has(name) ? ` from ${sources.get(name)}` : "";
      body.append(
        element("tr", {},
          element("td", { className: "number" }, bytes === undefined ? "" : abbreviated(bytes)),
          element("td", {}, link, source),
          element("td", {}, op ?? ""),
          element("td", {}, remark)),
      );
    }
  };
  scroller.onscroll = () => {
    if (scroller.scrollTop + 3 * scroller.clientHeight > scroller.scrollHeight) addPage();
  };
  addPage();
  const titles = ["Bytes", "Node", "Operator", column].map((text) => element("th", {}, text));
  scroller.append(element("table", { id }, element("thead", {}, element("tr", {}, ...titles)), body));
  byId("explanations").append(element("h2", {}, `${heading} (${entries.length})`), scroller);
}

// The graphs. Only the rows in sight are in the document, so a graph may be of any size.

const kRowHeight = 22;
const kContextRows = 2;
const kLongEdge = 10;
const kMaxGutter = 110;
const viewport = byId("viewport");
// By side and line.
const rowOf = sides.map((lines) => new Array(lines.length));
rows.forEach((row, index) => row.lines.forEach((line, side) => line >= 0 && (rowOf[side][line] = index)));
sides.forEach(dropLongEdgesOfWeights);
const layouts = sides.map(layOut);
// By row.
let visible = [];
let slotOf = [];
// A slot shows one row, or stands for a folded run of them.
let slots = [];
let selected = -1;

// Exporters put the dequantizes of all weights first, and their edges would fill the margin.
function dropLongEdgesOfWeights(lines) {
  const weight = lines.map((line) => line.op !== "input" && line.sources.length === 0);
  lines.forEach((line, index) => {
    line.sources = line.sources.filter((source) => !weight[source] || index - source < kLongEdge);
  });
}

// A value runs down a lane, from its line to its last reader.
function layOut(lines) {
  const lastReader = lines.map((_, index) => index);
  lines.forEach((line, index) => line.sources.forEach((source) => (lastReader[source] = index)));
  const free = [];
  const lanes = [];
  let width = 0;
  lines.forEach((line, index) => {
    for (const source of new Set(line.sources)) {
      if (lastReader[source] === index) free.push(lanes[source]);
    }
    free.sort((a, b) => b - a);
    lanes.push(free.pop() ?? width++);
    if (lastReader[index] === index) free.push(lanes[index]);
  });
  const spacing = Math.min(12, kMaxGutter / width);
  return { x: lanes.map((lane) => 10 + lane * spacing), gutter: 12 + width * spacing };
}

function unfold(first, last) {
  visible.fill(true, Math.max(first, 0), last + 1);
}

function fold() {
  visible = rows.map(() => !byId("fold").checked);
  rows.forEach((row, index) => {
    const keep = row.change !== "same" || index === selected;
    if (keep) unfold(index - kContextRows, index + kContextRows);
  });
  arrange();
}

function arrange() {
  slots = [];
  slotOf = rows.map((_, index) => {
    if (visible[index] || index === 0 || visible[index - 1]) slots.push({ first: index });
    slots.at(-1).last = index;
    return slots.length - 1;
  });
  byId("sheet").style.height = `${slots.length * kRowHeight}px`;
  draw();
}

function drawSlot({ first, last }, slot) {
  const top = `top: ${slot * kRowHeight}px; height: ${kRowHeight}px;`;
  if (first < last) {
    const onclick = () => (unfold(first, last), arrange());
    return [element("div", { className: "folded", style: top, onclick }, `${last - first + 1} unchanged rows`)];
  }
  return rows[first].lines.map((index, side) => {
    const style = `${top} left: ${50 * side}%; padding-left: ${layouts[side].gutter}px`;
    const cell = element("div", { className: "line", style, onclick: () => select(first) });
    if (index < 0) return cell;
    const line = sides[side][index];
    cell.classList.add(rows[first].change);
    cell.classList.toggle("selected", first === selected);
    cell.append(
      element("span", { className: "name" }, line.name),
      element("b", { className: "op" }, line.op),
      element("span", { className: "arguments" }, argumentsOf(line)),
      element("span", { className: "type" }, line.type),
    );
    return cell;
  });
}

function drawEdges(side, firstSlot, endSlot) {
  const height = (endSlot - firstSlot) * kRowHeight;
  const style = `top: ${firstSlot * kRowHeight}px; left: ${50 * side}%`;
  const svg = shape("svg", { width: layouts[side].gutter, height, style });
  const { x } = layouts[side];
  const y = (line) => (slotOf[rowOf[side][line]] - firstSlot + 0.5) * kRowHeight;
  const half = kRowHeight / 2;
  // Edges that pass straight through the view coincide, lane by lane.
  const paths = [new Set(), new Set()];
  sides[side].forEach((line, index) => {
    if (y(index) < 0) return;
    for (const source of line.sources) {
      if (y(source) > height || y(source) === y(index)) continue;
      const [from, to] = [Math.max(y(source), -half), Math.min(y(index), height + kRowHeight)];
      const bend = to > height ? "" : `Q${x[source]} ${to} ${x[index]} ${to}`;
      const lit = rowOf[side][index] === selected || rowOf[side][source] === selected;
      paths[Number(lit)].add(`M${x[source]} ${from}V${to - half}${bend}`);
    }
    if (y(index) < height && visible[rowOf[side][index]]) {
      svg.append(shape("circle", { cx: x[index], cy: y(index), r: 3 }));
    }
  });
  svg.prepend(...paths.map((set, lit) => shape("path", { d: [...set].join(""), class: lit ? "selected" : "" })));
  return svg;
}

function draw() {
  const first = Math.min(Math.floor(viewport.scrollTop / kRowHeight), slots.length);
  const end = Math.min(first + Math.ceil(window.innerHeight / kRowHeight) + 1, slots.length);
  byId("sheet").replaceChildren(
    ...slots.slice(first, end).flatMap((slot, offset) => drawSlot(slot, first + offset)),
    ...sides.map((_, side) => drawEdges(side, first, end)),
  );
}

function argumentsOf(line) {
  return [line.operands, line.attributes].filter(Boolean).join(", ");
}

function select(row) {
  selected = row;
  const texts = rows[row].lines.flatMap((index, side) => {
    if (index < 0) return [];
    const line = sides[side][index];
    const result = line.name && `${line.name}: ${line.type} = `;
    const text = `${["Before: ", "After:  "][side]}${result}${line.op}(${argumentsOf(line)})`;
    return [text, remarks[side].get(line.name) ?? []].flat();
  });
  byId("details").textContent = texts.join("\n");
  draw();
}

function goTo(row) {
  byId("found").textContent = row < 0 ? "Not found" : "";
  byId("graphs").scrollIntoView();
  if (row < 0) return;
  unfold(row - kContextRows, row + kContextRows);
  arrange();
  viewport.scrollTop = (slotOf[row] + 0.5) * kRowHeight - viewport.clientHeight / 2;
  select(row);
}

function goToName(side, name) {
  goTo(rowOf[side][sides[side].findIndex((line) => line.name === name)] ?? -1);
}

// The search goes on from the selected row, and wraps around.
function goToNext(matches) {
  const later = rows.findIndex((row, index) => index > selected && matches(row, index));
  goTo(later >= 0 ? later : rows.findIndex(matches));
}

function find(event) {
  event.preventDefault();
  const query = byId("query").value.trim().toLowerCase();
  const has = (line) => line && [line.name, line.op].some((text) => text.toLowerCase().includes(query));
  goToNext((row) => row.lines.some((index, side) => has(sides[side][index])));
}

showOutcome();
showDearest();
showStretches();
showOperators();
showExplanations("remaining", "Overhead left", 1, "What holds it there",
  report.remaining.map((node) => ({ ...node, remark: node.reason })));
showExplanations("removed", "Overhead removed", 0, "Rules",
  report.removed.map((node) => ({ ...node, remark: node.rules.join(", ") })));
showExplanations("unsupported", "Unsupported", 1, "Reason",
  report.unsupported.map((node) => ({ ...node, remark: node.reason })));
showExplanations("lossy", "Lossy rewrites", 0, "Rule and error bound",
  report.lossy.map(({ node, rule, error_bound }) => ({ name: node, remark: `${rule}: ${error_bound}` })));

byId("controls").onsubmit = find;
byId("next-change").onclick = () =>
  goToNext((row, index) => row.change !== "same" && (rows[index - 1]?.change ?? "same") === "same");
byId("fold").onchange = fold;
byId("fold").checked = rows.some((row) => row.change !== "same");
viewport.onscroll = window.onresize = draw;
fold();
