// Stands in for the server behind matrix.js: from a level, a zoom and folds to what it draws.
// A browser test holds `axisOf` and `drawingOf` to the drawings of the app.

const PAGE = 48;
const shipped = JSON.parse(document.getElementById("explorer-data").textContent);
const host = document.getElementById("explorer");
const shadow = host.attachShadow({ mode: "open" });
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const part = (name) => shadow.querySelector(`.${name}`);
const key = JSON.stringify;
const within = (path, group) => group.every((name, at) => path[at] === name);
const counted = (count) => `${count.toLocaleString("en")} ${count === 1 ? "case" : "cases"}`;
const [first] = shipped.models;
const state = { model: 0, level: first.level, zoom: [], folded: [], scale: first.matrices ? "shares" : "log", diagonal: true };

// Neighbours that share their first `length` names.
function runs(paths, length) {
  const found = [];
  paths.forEach((whole, row) => {
    const path = whole.slice(0, length);
    if (row && key(found.at(-1).path) === key(path)) found.at(-1).stop++;
    else found.push({ path, start: row, stop: row + 1 });
  });
  return found;
}

function axisOf(model, { level, zoom, folded }) {
  const folds = folded.filter((path) => path.length > zoom.length).sort((a, b) => a.length - b.length);
  const [paths, leaves] = [[], []];
  const rows = model.paths.map((path, leaf) => {
    if (!within(path, zoom)) return undefined;
    const length = Math.min(Math.max(level, zoom.length) + 1, folds.find((fold) => within(path, fold))?.length ?? Infinity);
    if (key(paths.at(-1)) !== key(path.slice(0, length))) paths.push(path.slice(0, length)), leaves.push(leaf);
    return paths.length - 1;
  });
  const uses = new Map();
  for (const path of paths) uses.set(path.at(-1), (uses.get(path.at(-1)) ?? 0) + 1);
  const names = paths.map((path) => (uses.get(path.at(-1)) > 1 ? path.join(" > ") : path.at(-1)));
  if (zoom.length) names.push("(elsewhere)");
  const ending = (last) => (model.matrices ? [...names, last] : names);
  return {
    paths, leaves, zoom, rowOf: rows.map((row) => row ?? paths.length),
    names: ending("(nothing missed)"), columnNames: ending("(nothing instead)"),
  };
}

// [index, count, share of the row] for each cell with cases; undefined if the file lacks the view.
function cellsOf(model, { paths, zoom, rowOf, names: { length: size } }) {
  if (model.matrices) return model.matrices.find((each) => key([each.zoom, each.paths]) === key([zoom, paths]))?.cells;
  const [counts, totals] = [new Map(), new Array(size).fill(0)];
  for (const [pair, count] of model.pairs) {
    const [row, column] = [rowOf[Math.floor(pair / rowOf.length)], rowOf[pair % rowOf.length]];
    counts.set(row * size + column, (counts.get(row * size + column) ?? 0) + count);
    totals[row] += count;
  }
  return [...counts].map(([index, count]) => [index, count, count / totals[Math.floor(index / size)]]);
}

function treeOf(model, { paths, leaves, zoom }) {
  const longest = Math.max(...paths.map((path) => path.length));
  const blocks = [];
  for (let length = zoom.length + 1; length < longest; length++) {
    const height = (longest - length) / (longest - zoom.length);
    for (const run of runs(paths, length)) {
      if (paths[run.start].length > length) blocks.push({ ...run, name: run.path.at(-1), depth: length - zoom.length - 1, height });
    }
  }
  const nodes = new Map(paths.map((path, row) => [key(path), [row + 0.5, 0]]));
  for (const { path, start, stop, height } of blocks) nodes.set(key(path), [(start + stop) / 2, height]);
  const branches = [...nodes].flatMap(([path, [at, height]]) => {
    const [parentAt, parentHeight] = nodes.get(key(JSON.parse(path).slice(0, -1))) ?? [paths.length / 2, 1];
    return [[at, height, at, parentHeight], [at, parentHeight, parentAt, parentHeight]];
  });
  const strips = runs(paths, zoom.length + 1).map(({ start, stop }) => [start, stop, model.colours[zoom.length][leaves[start]]]);
  return { blocks, branches, strips };
}

function drawingOf(model, axis, { scale, diagonal }) {
  const size = axis.names.length;
  const elsewhere = axis.zoom.length ? axis.paths.length * (size + 1) : -1;
  const cells = cellsOf(model, axis).map(([index, count, share]) => {
    const isRight = index % (size + 1) === 0;
    const value = index === elsewhere || (isRight && !diagonal) ? 0 : scale === "shares" ? share : count;
    return { index, count, share, value, sign: isRight ? -1 : 1 };
  }).sort((a, b) => a.value - b.value || a.index - b.index);
  const peak = cells.at(-1)?.value || 1;
  const strength = scale === "log" ? Math.log1p : Number;
  const full = scale === "shares" ? `${Math.round(100 * peak)}% of a row` : counted(Math.round(peak));
  return {
    names: axis.names, columnNames: axis.columnNames, paths: axis.paths, ...treeOf(model, axis),
    cells: cells.map((cell) => cell.index),
    counts: cells.map((cell) => Math.round(100 * cell.count) / 100),
    shares: cells.map((cell) => cell.share),
    tones: cells.map((cell) => (cell.sign * strength(cell.value)) / strength(peak)),
    legend: ["Right", "Wrong", `Full colour: ${full}${scale === "log" ? ", log scale" : ""}`],
    scale, isDifference: false, good: shipped.good, bad: shipped.bad,
  };
}

function casesIn(model, { rowOf, names }, [row, column]) {
  return model.cases.rows.filter(([, ...sides]) => {
    const [truth, said] = sides.slice(0, 2).map((leaves) => leaves.map((leaf) => rowOf[leaf]));
    if (!model.matrices) return truth[0] === row && said[0] === column;
    if (row === column) return truth.includes(row) && said.includes(row);
    const holds = (some, others, at) =>
      at === names.length - 1 ? some.every((each) => others.includes(each)) : some.includes(at) && !others.includes(at);
    return holds(truth, said, row) && holds(said, truth, column);
  });
}

function showCell(model, axis, cell, most = PAGE) {
  const cases = cell && model.cases ? casesIn(model, axis, cell) : [];
  const [, count = 0] = (cell && cellsOf(model, axis).find(([index]) => index === cell[0] * axis.names.length + cell[1])) || [];
  const amount = counted(model.matrices && model.cases && !model.cases.note ? cases.length : Math.round(count));
  const rest = model.cases?.note ?? "This file holds no cases.";
  part("said").textContent = cell ? `True: ${axis.names[cell[0]]}. Predicted: ${axis.columnNames[cell[1]]}. ${amount}. ${rest}` : "";
  const named = (leaves) => leaves.map((leaf) => model.paths[leaf].at(-1)).join(", ") || "nothing";
  part("cases").replaceChildren(...cases.slice(0, most).map(([id, truth, said, text, src]) =>
    make("li", {}, src && make("img", { src, alt: "" }), make("b", {}, id), `\n${named(truth)}, called ${named(said)}\n${text}`)));
  Object.assign(part("more"), {
    hidden: cases.length <= most, textContent: "Show more", onclick: () => showCell(model, axis, cell, most + 4 * PAGE),
  });
}

function showControls(model) {
  const choice = (label, options, value, set) => {
    const select = make("select", { ariaLabel: label, onchange: () => change(set(options[select.selectedIndex][0])) },
      ...options.map(([id, title]) => make("option", { selected: key(id) === key(value) }, title)));
    return make("label", { hidden: options.length < 2 }, `${label} `, select);
  };
  const button = (label, isOffered, changes) => make("button", { hidden: !isOffered, onclick: () => change(changes) }, label);
  const { zoom, folded } = state;
  const groups = new Map(model.paths.flatMap((path) => path.slice(1).map((_, at) => path.slice(0, at + 1))).map((path) => [key(path), path]));
  const listed = [...groups.values()].map((path) => [path, path.join(" > ")]);
  const sizes = zoom.map((_, at) => model.paths.filter((path) => within(path, zoom.slice(0, at + 1))).length);
  const zoomed = (path) => ({ zoom: path, level: path.length ? model.levels.length - 1 : model.level });
  const focused = [...part("controls").querySelectorAll("select, input, button")].indexOf(shadow.activeElement);
  part("controls").replaceChildren(
    choice("Model", shipped.models.map(({ name }, at) => [at, name]), state.model, (at) => ({ model: at, cell: state.cell })),
    choice("Level", [...model.levels.entries()], state.level, (level) => ({ level })),
    choice("Zoom", [[[], "Whole tree"], ...listed], zoom, zoomed),
    choice("Fold", [[[], "A group…"], ...listed], [], (path) => ({ folded: [...folded, path] })),
    choice("Colour by", [["counts", "Cases"], ["shares", "Row shares"], ["log", "Log"]], state.scale, (scale) => ({ scale })),
    make("label", {}, make("input", { type: "checkbox", checked: state.diagonal, onchange: () => change({ diagonal: !state.diagonal }) }), " Diagonal"),
    button("Zoom out", zoom.length, zoomed(zoom.slice(0, sizes.indexOf(sizes.at(-1))))),
    button("Unfold", folded.length, { folded: [] }),
  );
  part("controls").querySelectorAll("select, input, button")[focused]?.focus();
  return zoomed;
}

function change(changes) {
  const before = host.drawing;
  Object.assign(state, { cell: null }, changes);
  const model = shipped.models[state.model];
  const notes = ["Click a group to zoom in, shift-click to fold it, or click a cell.", model.hint];
  if (!model.paths.some((path) => within(path, state.zoom))) state.zoom = [];
  let axis = axisOf(model, state);
  while (!cellsOf(model, axis)) {
    notes[0] = "This file does not hold that many folds, so the earliest was opened.";
    state.folded = state.folded.slice(1);
    axis = axisOf(model, state);
  }
  if (key(before?.names) !== key(axis.names)) state.cell = null;
  const zoomed = showControls(model);
  part("place").hidden = axis.paths.length > shipped.mostRows;
  if (part("place").hidden) notes[0] = "That is too many rows to draw. Choose a coarser level, or zoom into a group.";
  else host.drawing = drawingOf(model, axis, state);
  part("hint").textContent = notes.join(" ");
  showCell(model, axis, state.cell);
  if (part("place").hidden) return;
  const { cell: selected, ...view } = state;
  const actions = { cell: (cell) => ({ cell }), zoom: zoomed, fold: (path) => ({ folded: [...state.folded, path] }) };
  showMatrix({
    data: { id: key(view), json: key(host.drawing), selected, height: Number(host.dataset.height) },
    parentElement: shadow,
    setTriggerValue: (_, { kind, target }) => change(actions[kind](target)),
  });
}

shadow.append(make("style", {}, shipped.css), document.getElementById("explorer-parts").content);
part("place").innerHTML = shipped.html;
change({});
