// A ROC curve with a handle. A point is [share of false alarms, sensitivity, threshold].

const SVG = "http://www.w3.org/2000/svg";
const [LEFT, TOP, WIDTH, HEIGHT] = [56, 12, 346, 342];
const KEY_STEPS = {
  ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 10, PageDown: -10,
};

const place = ([x, y]) => [LEFT + x * WIDTH, TOP + (1 - y) * HEIGHT];
const line = (points) => `M${points.map(place).join("L")}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function add(parent, tag, attributes, text) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  parent.append(element);
  return element;
}

function draw(svg, data) {
  svg.replaceChildren();
  for (let tick = 0; tick <= 100; tick += 20) {
    const share = tick / 100;
    const [x, y] = place([share, share]);
    const d = line([[share, 0], [share, 1]]) + line([[0, share], [1, share]]);
    add(svg, "path", { d, class: "grid" });
    add(svg, "text", { x, y: TOP + HEIGHT + 14 }, `${tick}%`);
    add(svg, "text", { x: LEFT - 22, y }, `${tick}%`);
  }
  add(svg, "text", { x: LEFT + WIDTH / 2, y: TOP + HEIGHT + 35 }, "False alarms (1 - specificity)");
  add(svg, "text", { transform: `translate(8 ${TOP + HEIGHT / 2}) rotate(-90)` }, "Sensitivity");
  add(svg, "path", { d: line([[0, 0], [1, 1]]), class: "chance" });
  for (const points of data.others) add(svg, "path", { d: line([[0, 0], ...points]), class: "other" });
  const own = add(svg, "path", { d: line([[0, 0], ...data.stops]), class: "own" });
  own.style.stroke = data.colours[0];
  add(svg, "path", { class: "guide" });
  add(svg, "circle", { r: 10, fill: data.colours[1], class: "handle" });
  svg.setAttribute("aria-label", `Threshold of ${data.finding}. Arrow keys move it.`);
}

function show(root, point, remark = "") {
  const [svg, handle, guide] = ["svg", ".handle", ".guide"].map((part) => root.querySelector(part));
  const [x, y, threshold] = (root.shown = point);
  handle.setAttribute("transform", `translate(${place(point)})`);
  guide.setAttribute("d", line([[0, y], point, [x, 0]]));
  const text = `At ${threshold}: sensitivity ${percent(y)}, specificity ${percent(1 - x)}`;
  root.querySelector(".readout").textContent = remark || text;
  svg.setAttribute("aria-valuenow", Math.round(100 * y));
  svg.setAttribute("aria-valuetext", text);
}

function nearestStop(svg, stops, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  const distances = stops.map(place).map(([a, b]) => Math.hypot(a - x, b - y));
  return stops[distances.indexOf(Math.min(...distances))];
}

// Thresholds fall along the curve, and the one shown may lie between two stops.
function stopBeside(stops, threshold, steps) {
  const reached = stops.filter((stop) => stop[2] >= threshold).length - 1;
  const isBetween = stops[reached]?.[2] !== threshold;
  const index = reached + steps + (steps < 0 && isBetween ? 1 : 0);
  return stops[Math.min(stops.length - 1, Math.max(0, index))];
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".curve");
  const svg = root.querySelector("svg");
  const warn = () => show(root, root.shown, "The threshold is not saved yet. Waiting for the server…");
  const outbox = (root.outbox ??= new Outbox(root, (_, overdue) => overdue && warn(), { keptAs: "roc_curve" }));
  const { result, finding } = data;
  // The same finding has another curve once its labels are corrected.
  const subject = JSON.stringify([result, finding, data.stops, data.others]);
  if (root.subject !== subject) {
    [root.subject, root.isDragging] = [subject, false];
    draw(svg, data);
    show(root, data.saved);
  }
  outbox.update(data, (move) => setTriggerValue("move", move));
  if (!outbox.inFlight && !root.isDragging) show(root, data.saved);

  function save() {
    outbox.waiting = outbox.waiting.filter((move) => move.finding !== finding); // Only the latest matters.
    outbox.add({ result, finding, threshold: root.shown[2] });
  }

  svg.onpointerdown = (event) => {
    if (event.button !== 0) return;
    root.isDragging = true;
    svg.setPointerCapture(event.pointerId);
    svg.onpointermove(event);
  };
  svg.onpointermove = (event) => {
    if (root.isDragging) show(root, nearestStop(svg, data.stops, event));
  };
  svg.onpointerup = () => {
    if (root.isDragging) save();
    root.isDragging = false;
  };
  svg.onpointercancel = () => {
    root.isDragging = false;
    show(root, data.saved);
  };
  svg.onkeydown = (event) => {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    show(root, stopBeside(data.stops, root.shown[2], KEY_STEPS[event.key]));
    save();
  };
}
