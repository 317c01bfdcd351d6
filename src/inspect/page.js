// Everything from the explanation enters the page through `textContent` or `append`, so it stays text.
"use strict";
const { explanation, chosen } = JSON.parse(document.getElementById("data").textContent);
const { listings, instructions, values, pressure } = explanation;

function fill(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  children.forEach((child) => node.append(child));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const ruleName = (rule) => `${rule.name} (${rule.file}:${rule.line})`;

function pane(id, ...title) {
  const content = html("div", {});
  document.body.append(html("section", { id }, html("h2", {}, ...title), content));
  return content;
}

// IR text numbers its values anew at each stage. Here each has its name from the source, with a count for a copy, and
// any other is a temporary.
function renamed(lines) {
  const functions = [[]];
  lines.forEach((line) => (functions.at(-1).push(line), line.text === "}" && functions.push([])));
  return functions.flatMap((own) => {
    const [names, copies] = [new Map(), new Map()];
    for (const { text, names: given = [] } of own) {
      given.forEach((name, index) => {
        copies.set(name, (copies.get(name) ?? 0) + 1);
        names.set(text.match(/\bv\d+(?=:)/g)[index], copies.get(name) > 1 ? `${name}#${copies.get(name)}` : name);
      });
    }
    const rename = (text) => text.replace(/(?<![%\w.:])v(\d+)\b/g, (value, number) => names.get(value) ?? `t${number}`);
    return own.map((line) => ({ ...line, text: rename(line.text) }));
  });
}

const commented = (lines) => lines.map((line) => (line.names ? { ...line, text: `${line.text}  // ${line.names[0]}` } : line));

function showListing(content, lines) {
  content.replaceChildren();
  lines.forEach((line, index) => {
    const link = line.source_line ? { "data-source": line.source_line } : {};
    content.append(html("div", { class: "line", "data-number": index + 1, ...link }, line.text));
  });
}

// The operands of a long term have boxes of their own, so what is inside them is left out.
function shorten(term) {
  let depth = 0;
  const outer = (piece) => (piece === "(" ? ++depth <= 2 : piece === ")" ? depth-- <= 2 : depth < 2);
  return term.length <= 40 ? term : term.split(/([()])/).filter(outer).join("").replaceAll("()", "(…)");
}

// Another line's value is named in the terms that use it. It only gets a box if a rule leads to it.
function withoutOperands({ forms, rewrites }) {
  const hidden = new Set(forms.filter((form) => form.is_operand).map((form) => form.id));
  rewrites.forEach((rewrite) => hidden.delete(rewrite.to));
  const prune = (form) => ({ ...form, operands: form.operands.filter((id) => !hidden.has(id)) });
  return { forms: forms.filter((form) => !hidden.has(form.id)).map(prune), rewrites };
}

// Each class is a dashed box around its forms. It stands right of what it was rewritten from and of what uses it.
function layOut(graph) {
  const byId = new Map(graph.forms.map((form) => [form.id, form]));
  const classes = new Map();
  for (const form of graph.forms) {
    if (!classes.has(form.class)) classes.set(form.class, { forms: [], column: 0 });
    classes.get(form.class).forms.push(form);
  }
  const classOf = (id) => classes.get(byId.get(id).class);
  const rewrites = graph.rewrites.filter((rewrite) => byId.has(rewrite.from));
  const edges = graph.forms.flatMap((form) => form.operands.map((operand) => [form.id, operand]));
  edges.push(...rewrites.map((rewrite) => [rewrite.from, rewrite.to]));
  for (let round = 0; round < Math.min(classes.size, 12); round++) {
    for (const [from, to] of edges.map((edge) => edge.map(classOf))) {
      if (from !== to) to.column = Math.max(to.column, from.column + 1);
    }
  }
  const columns = [...new Set([...classes.values()].map((group) => group.column))].sort((a, b) => a - b);
  let [x, height] = [10, 0];
  for (const column of columns) {
    const groups = [...classes.values()].filter((group) => group.column === column);
    let [y, widest] = [8, 0];
    for (const group of groups) {
      for (const form of group.forms) {
        const excess = form.excess === null ? "" : `, ${form.excess} more in all`;
        form.label = form.is_operand ? form.term : `${shorten(form.term)}  cost ${form.cost}${excess}`;
        form.rules = [...new Set(rewrites.filter((rewrite) => rewrite.to === form.id).map(({ rule }) => rule.name))];
      }
      const width = 7.3 * Math.max(...group.forms.flatMap((form) => [form.label, ...form.rules].map((text) => text.length))) + 14;
      group.box = { x, y, width: width + 12 };
      for (const form of group.forms) {
        y += 6 + 15 * form.rules.length;
        form.box = { x: x + 6, y, width, height: 22 };
        y += 22;
      }
      group.box.height = y + 6 - group.box.y;
      [y, widest] = [y + 18, Math.max(widest, group.box.width)];
    }
    [x, height] = [x + widest + 44, Math.max(height, y)];
  }
  return { byId, classes, rewrites, width: x, height };
}

function curve(from, to, attributes) {
  const [x1, y1, x2, y2] = [from.x + from.width, from.y + 11, to.x, to.y + 11];
  return svg("path", { d: `M${x1},${y1} C${x1 + 36},${y1} ${x2 - 36},${y2} ${x2},${y2}`, ...attributes });
}

function draw(graph) {
  const { byId, classes, rewrites, width, height } = layOut(graph);
  const head = { id: "head", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  const picture = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, svg("marker", head, svg("path", { d: "M0,0 L8,4 L0,8 z" })));
  for (const form of graph.forms) {
    form.operands.forEach((operand) => picture.append(curve(form.box, byId.get(operand).box, { class: "uses" })));
  }
  for (const { from, to, kind } of rewrites.filter((rewrite) => rewrite.kind !== "union")) {
    picture.append(curve(byId.get(from).box, byId.get(to).box, { class: `rewrite ${kind}`, "marker-end": "url(#head)" }));
  }
  classes.forEach((group) => picture.append(svg("rect", { class: "class", rx: 8, ...group.box })));
  for (const { box, term, label, rules, is_operand, is_extracted } of graph.forms) {
    picture.append(svg("rect", { class: `form ${is_operand ? "operand" : is_extracted ? "extracted" : ""}`, rx: 4, ...box }));
    picture.append(svg("text", { x: box.x + 7, y: box.y + 15 }, label, svg("title", {}, term)));
    rules.forEach((name, index) => picture.append(svg("text", { class: "rule", x: box.x + 2, y: box.y - 6 - 15 * index }, name)));
  }
  picture.addEventListener("click", () => picture.classList.toggle("full"));
  return picture;
}

function describe(instruction) {
  const notes = instruction.steps.map((step) => `${step.phase}: ${ruleName(step.rule)}`);
  const rival = instruction.runner_up;
  if (rival) notes.push(`runner-up in ${rival.phase}: ${rival.form}, ${rival.excess} more`);
  notes.unshift(instruction.cost === null ? "control flow" : `cost ${instruction.cost}`);
  return [html("p", {}, instruction.text), ...notes.map((note) => html("p", { class: "note" }, note))];
}

const stages = listings.slice(1, -1);
const stageChoice = html("select", { "aria-label": "stage" }, ...stages.map((stage) => html("option", {}, stage.name)));
const panes = [pane("source", listings[0].name), pane("ir", "IR after", stageChoice), pane("ptx", "PTX")];
const graphPane = pane("graph", "E-graph: a dashed box is a class, an arrow a rule, a grey line an operand, and green is extracted. Click to zoom.");
const reasonPane = pane("reasons", "Instructions and their rules");
const pressurePane = pane("pressure", "Most live registers");
for (const peak of pressure) {
  const row = (tag, link, ...cells) => html("tr", link, ...cells.map((cell) => html(tag, link, String(cell))));
  const uses = (value) => [...new Set(value.uses.map((use) => use.source_line))].join(", ");
  const describe = (value) => {
    const line = value.definition.source_line;
    return row("td", { "data-source": line }, value.name ?? "", value.operation, value.registers, line, uses(value));
  };
  const title = `%${peak.function}: ${peak.registers} at line ${peak.source_line}, loop depth ${peak.loop_depth}`;
  const heading = row("th", {}, "Value", "Operation", "Registers", "Made at line", "Used at lines");
  pressurePane.append(html("h3", { "data-source": peak.source_line }, title), html("table", {}, heading, ...peak.live.map(describe)));
}

let picked = chosen;

function pick(line, clickedPane) {
  picked = line;
  const value = values.find((value) => value.source_line === line);
  // A value that several lines compute has the line of the first.
  const own = instructions.filter((instruction, index) => instruction.source_line === line || value?.instructions.includes(index));
  for (const content of panes) {
    const isOwn = (row) => content === panes[2] && own.some((instruction) => instruction.ptx_line === +row.dataset.number);
    for (const row of content.children) row.classList.toggle("picked", +row.dataset.source === line || isOwn(row));
    const first = content.querySelector(".picked");
    if (first && content !== clickedPane) content.scrollTop = first.offsetTop - content.clientHeight / 3;
  }
  const titled = (graph) => [html("h3", {}, `${graph.phase} of %${graph.function}`), draw(withoutOperands(graph))];
  const graphs = (value?.phases ?? []).flatMap(titled);
  const hint = (text) => [html("p", {}, line === null ? "Click a line." : text)];
  graphPane.replaceChildren(...(graphs.length ? graphs : hint("This line has no node.")));
  reasonPane.replaceChildren(...(own.length ? own.flatMap(describe) : hint("This line has no instruction of its own.")));
  [graphPane, reasonPane].forEach((content) => content.scrollTo(0, 0));
}

function showStage() {
  if (stages.length) showListing(panes[1], renamed(stages[stageChoice.selectedIndex].lines));
  pick(picked);
}

document.title = `${listings[0].name} - isleta explain`;
showListing(panes[0], listings[0].lines);
showListing(panes[2], commented(listings.at(-1).lines));
stageChoice.selectedIndex = Math.max(0, stages.findIndex((stage) => stage.name === "simplify"));
stageChoice.addEventListener("change", showStage);
for (const content of [...panes, pressurePane]) {
  content.addEventListener("click", ({ target }) => target.dataset.source && pick(+target.dataset.source, content));
}
showStage();
