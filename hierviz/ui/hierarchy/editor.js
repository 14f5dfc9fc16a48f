// The tree as nested rows: a column for each level, then the classes. Python applies the edits.

const MOST_UNFOLDED_CLASSES = 2000;
const MOST_REVEALED_MATCHES = 200;
const LEAST_HEIGHT = 260;
const NARROW = 760;
const RETRAIN = ".st-key-retrain";
const TYPED = "hierviz-group-name";
const keyOf = (path) => JSON.stringify(path);
const loosely = (text) => text.toLowerCase().replace(/[\s_]+/g, "");
const within = (inner, outer) => outer.every((name, level) => inner[level] === name);

function element(tag, className, text) {
  const made = document.createElement(tag);
  made.className = className;
  if (text !== undefined) made.textContent = text;
  return made;
}

// A name may break after an underscore.
function nameOf(node) {
  const name = element("span", "name");
  name.append(...node.name.split(/(?<=_)/).flatMap((part) => [part, document.createElement("wbr")]));
  return name;
}

class Editor {
  nodes = new Map();
  folds = new Map();
  selected = new Set();
  pointed = [];
  // Where each class's groups stood, so that an edit does not reorder the rows.
  ranks = new Map();
  // The name that is being typed. It outlasts a redraw and, until the server has it, a reload.
  typed = null;

  constructor(root) {
    this.root = root;
    this.outbox = new Outbox(root, (count, overdue) => this.showSaving(count, overdue));
    [this.rows, this.heads, this.search, this.hint] = [".rows", ".heads", ".search", ".hint"].map(
      (selector) => root.querySelector(selector),
    );
    this.search.oninput = () => this.draw({ scrollToMatch: true });
    this.search.onkeydown = (event) => event.stopPropagation(); // Streamlit has one-letter shortcuts.
    root.querySelector(".tools").onclick = (event) => this.act(event.target.dataset.action);
    this.rows.onclick = (event) => this.click(event);
    this.rows.ondblclick = (event) => this.startRenaming(this.nodeAt(event));
    root.onkeydown = (event) => this.press(event);
    root.ondragstart = (event) => this.dragStart(event);
    root.ondragover = root.ondragenter = (event) => this.dragOver(event);
    root.ondrop = (event) => this.drop(event);
    root.ondragend = () => this.dragEnd();
    const resizes = new ResizeObserver(() => this.fit());
    for (const each of [root, document.querySelector(".stMainBlockContainer")]) resizes.observe(each);
    addEventListener("resize", () => this.fit());
    addEventListener("hierviz-cell", ({ detail }) => root.isConnected && this.point(detail));
    for (const type of ["pointerdown", "pointerup", "click"]) {
      addEventListener(type, (event) => root.isConnected && this.holdRetrain(event), { capture: true });
    }
  }

  // Retrain is for the tree as it is shown, so a press waits for the edits that are on their way,
  // such as the name that it ends. Until a first edit is saved the button is disabled, and has
  // pointer events but no click.
  async holdRetrain(event) {
    if (event.button || !event.target.closest?.(RETRAIN)) return;
    if (event.type === "click" && (this.isHolding || this.outbox.edits.length)) event.stopPropagation();
    if (event.type !== "pointerup") {
      this.rows.querySelector(".renaming")?.blur();
      this.pressedOn = this.outbox.edits.length ? this.version : null;
    }
    const before = this.pressedOn;
    if (event.type === "pointerdown" || !before || this.isHolding) return;
    this.isHolding = true;
    const isBusy = () => this.outbox.edits.length || document.querySelector('[data-test-script-state="running"]');
    do await new Promise((resume) => setTimeout(resume, 50));
    while (this.root.isConnected && isBusy());
    this.isHolding = this.pressedOn = null;
    // A refused edit leaves the tree as it was, and a message to read.
    if (this.version !== before) document.querySelector(`${RETRAIN} button`)?.click();
  }

  update(data, send) {
    this.saved = data.saved;
    if (data.version !== this.version) {
      const left = JSON.parse(sessionStorage.getItem(TYPED));
      if (!this.version && left?.version === data.version) this.typed = left;
      this.version = data.version;
      this.build(data);
      this.draw();
    }
    this.outbox.update(data, send);
  }

  // The board ends on the first screen if it starts there, and its columns share the width.
  fit() {
    if (!this.counts || !this.root.isConnected) return;
    const scrolled = document.querySelector(".stMain")?.scrollTop ?? 0;
    const room = innerHeight - this.heads.getBoundingClientRect().top - scrolled - 14;
    const column = (0.6 * this.root.clientWidth) / Math.max(1, this.counts.length - 1);
    this.root.style.setProperty("--height", `${room > LEAST_HEIGHT ? room : innerHeight - 160}px`);
    this.root.style.setProperty("--column", `${Math.max(76, Math.min(210, column))}px`);
    this.root.classList.toggle("narrow", this.root.clientWidth < NARROW);
  }

  // The true and the predicted node of the cell that was chosen in a matrix.
  point(paths) {
    this.pointed = paths.map((path) => path && keyOf(path));
    this.selected.clear();
    this.draw();
    const label = this.rows.querySelector(".true") ?? this.rows.querySelector(".predicted");
    const board = this.rows.parentElement;
    const offset = label?.getBoundingClientRect().top - board.getBoundingClientRect().top;
    if (offset < 40 || offset > board.clientHeight - 40) board.scrollTop += offset - board.clientHeight / 3;
  }

  showSaving(count, overdue) {
    const status = this.root.querySelector(".saving");
    if (!count && !this.typed) sessionStorage.removeItem(TYPED);
    const edits = count === 1 ? "1 edit is" : `${count} edits are`;
    status.classList.toggle("overdue", overdue);
    if (overdue) status.textContent = `${edits} not saved yet. Waiting for the server…`;
    else status.textContent = count ? "Saving…" : this.saved ? "Every edit is saved" : "";
  }

  build({ paths, colours, counts }) {
    const colourOf = new Map(colours);
    this.counts = counts;
    this.top = { path: [], children: [], size: paths.length };
    this.nodes = new Map();
    const earlier = this.ranks;
    this.ranks = new Map();
    for (const path of paths) {
      let parent = this.top;
      path.forEach((name, level) => {
        const key = keyOf(path.slice(0, level + 1));
        if (!this.nodes.has(key)) {
          const inherited = earlier.get(`${level} ${path.at(-1)}`) ?? this.nodes.size;
          const node = { key, name, path: path.slice(0, level + 1), children: [], size: 0 };
          node.rank = earlier.get(key) ?? inherited + 0.5;
          node.colour = colourOf.get(path[0]);
          this.nodes.set(key, node);
          parent.children.push(node);
        }
        parent = this.nodes.get(key);
        parent.size += 1;
        this.ranks.set(key, parent.rank).set(`${level} ${path.at(-1)}`, parent.rank);
      });
    }
    for (const node of [this.top, ...this.nodes.values()]) {
      if (node.path.length < counts.length - 1) node.children.sort((a, b) => a.rank - b.rank);
    }
    this.selected.clear();
  }

  draw({ scrollToMatch = false } = {}) {
    const wanted = loosely(this.search.value);
    const all = wanted ? [...this.nodes.values()] : [];
    const matches = all.filter((node) => loosely(node.name).includes(wanted));
    this.matches = new Set(matches);
    this.revealed = new Set(
      [...matches.slice(0, MOST_REVEALED_MATCHES), ...this.pointed.flatMap((key) => this.nodes.get(key) ?? [])]
        .flatMap(({ path }) => path.map((_, level) => keyOf(path.slice(0, level)))),
    );
    const last = this.counts.length - 1;
    this.fit();
    this.heads.replaceChildren(
      ...this.counts.map((count, level) =>
        element("div", "head", level < last ? `Level ${level + 1} (${count})` : `Classes (${count})`),
      ),
    );
    const open = this.rows.querySelector(".renaming");
    if (open) open.onblur = null; // Removing it would send half a name.
    this.rows.replaceChildren(this.members(this.top));
    if (this.typed) this.startRenaming(this.nodes.get(this.typed.key), this.typed.name);
    this.showSelection(wanted ? `${matches.length} found` : undefined);
    if (scrollToMatch) this.rows.querySelector(".match")?.scrollIntoView({ block: "nearest" });
  }

  isFolded(node) {
    const atFirst = this.top.size > MOST_UNFOLDED_CLASSES && node.size > 1;
    return !this.revealed.has(node.key) && (this.folds.get(node.key) ?? atFirst);
  }

  members(group) {
    const holdsClasses = group.path.length === this.counts.length - 1;
    const box = element("div", holdsClasses ? "classes" : "groups");
    box.dataset.group = keyOf(group.path);
    for (const node of group.children) box.append(holdsClasses ? this.label(node) : this.row(node));
    return box;
  }

  row(group) {
    const row = element("div", "row");
    const folded = this.isFolded(group);
    const toggle = element("button", "fold", folded ? "▸" : "▾");
    toggle.ariaLabel = `${folded ? "Unfold" : "Fold"} ${group.name}`;
    toggle.tabIndex = -1;
    const label = this.label(group);
    label.prepend(toggle);
    const count = `${group.size} ${group.size === 1 ? "class" : "classes"}`;
    row.append(label, folded ? element("div", "folded", count) : this.members(group));
    return row;
  }

  label(node) {
    const label = element("div", node.children.length ? "node group" : "node class");
    label.append(nameOf(node));
    label.dataset.key = node.key;
    label.draggable = true;
    label.style.setProperty("--colour", node.colour);
    label.classList.toggle("match", this.matches.has(node));
    ["true", "predicted"].forEach((side, k) => label.classList.toggle(side, this.pointed[k] === node.key));
    label.classList.toggle("repeat", node.children.length === 1 && node.children[0].name === node.name);
    return label;
  }

  nodeAt(event) {
    return this.nodes.get(event.target.closest?.(".node")?.dataset.key);
  }

  chosen() {
    return [...this.selected].map((key) => this.nodes.get(key));
  }

  showSelection(hint) {
    for (const label of this.rows.querySelectorAll(".node")) {
      label.classList.toggle("selected", this.selected.has(label.dataset.key));
    }
    const chosen = this.chosen();
    dispatchEvent(new CustomEvent("hierviz-nodes", { detail: chosen.map((node) => node.path) }));
    const groups = chosen.length > 0 && chosen.every((node) => node.children.length);
    const one = groups && chosen.length === 1;
    const allowed = { group: chosen.length > 0, rename: one, remove: one, merge: groups && !one };
    for (const [action, enabled] of Object.entries(allowed)) {
      this.root.querySelector(`[data-action=${action}]`).disabled = !enabled;
    }
    this.hint.textContent = hint ?? (chosen.length ? `${chosen.length} selected` : "");
  }

  click(event) {
    if (event.target.matches("input")) return;
    const node = this.nodeAt(event);
    if (event.target.matches(".fold")) {
      this.folds.set(node.key, !this.isFolded(node));
      return this.draw();
    }
    if (!(event.ctrlKey || event.metaKey || event.shiftKey)) this.selected.clear();
    if (node && !this.selected.delete(node.key)) this.selected.add(node.key);
    this.showSelection();
  }

  press(event) {
    if (event.target.matches("input")) return;
    const key = event.key.toLowerCase();
    if ((event.ctrlKey || event.metaKey) && "zy".includes(key)) {
      event.preventDefault();
      this.outbox.add({ action: key === "y" || event.shiftKey ? "redo" : "undo" });
    } else if (key === "f2") this.act("rename");
  }

  act(action) {
    const chosen = this.chosen();
    if (action === "rename") this.startRenaming(chosen[0]);
    else if (action === "fold" || action === "unfold") {
      for (const key of this.nodes.keys()) this.folds.set(key, action === "fold");
      this.draw();
    } else if (action) this.outbox.add({ action, nodes: chosen.map((node) => node.path) });
  }

  startRenaming(group, resumed) {
    const labels = [...this.rows.querySelectorAll(".group")];
    const label = labels.find((candidate) => candidate.dataset.key === group?.key);
    if (!label && resumed !== undefined) this.typed = null; // The group is gone.
    if (!label || label.querySelector("input")) return;
    const input = element("input", "renaming");
    input.ariaLabel = "New name";
    input.value = resumed ?? group.name;
    input.oninput = () => {
      this.typed = { key: group.key, name: input.value, version: this.version };
      sessionStorage.setItem(TYPED, JSON.stringify(this.typed));
    };
    input.oninput();
    label.draggable = false;
    label.querySelector(".name").replaceWith(input);
    const finish = (keep) => {
      this.typed = input.onblur = null;
      input.replaceWith(nameOf(group));
      label.draggable = true;
      if (keep && input.value.trim() && input.value !== group.name) {
        this.outbox.add({ action: "rename", nodes: [group.path], name: input.value });
      } else sessionStorage.removeItem(TYPED);
    };
    input.onblur = () => finish(true);
    input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      finish(event.key === "Enter");
      this.root.focus({ preventScroll: true });
    };
    input.focus();
    if (resumed === undefined) input.select();
  }

  dragStart(event) {
    const node = this.nodeAt(event);
    if (!node) return;
    this.dragged = this.selected.has(node.key) ? this.chosen() : [node];
    event.dataTransfer.setData("text/plain", node.name);
    event.dataTransfer.effectAllowed = "move";
  }

  // What dropping here would do: the edit, its description, and the element to light up.
  outcome(event) {
    const spot = event.target.closest?.(".group, .classes, .heads");
    if (!spot || !this.dragged) return null;
    const path = JSON.parse(spot.dataset.key ?? spot.dataset.group ?? "[]");
    const nodes = this.dragged.map((node) => node.path);
    const onClass = this.nodeAt(event);
    if (this.counts.length === 1 && onClass && !this.dragged.includes(onClass)) {
      const edit = { action: "group", nodes: [onClass.path, ...nodes] };
      return { spot, edit, text: `Group with ${onClass.name}` };
    }
    if (nodes.some((node) => within(path, node) || node.length < path.length)) return null;
    if (nodes.every((node) => node.length === path.length)) {
      return { spot, edit: { action: "merge", nodes: [path, ...nodes] }, text: `Merge into ${path.at(-1)}` };
    }
    const text = path.length ? `Move into ${path.at(-1)}` : "Move to the top level";
    return { spot, edit: { action: "move", nodes, parent: path }, text };
  }

  dragOver(event) {
    const outcome = this.outcome(event);
    this.root.querySelector(".target")?.classList.remove("target");
    this.hint.textContent = outcome?.text ?? "";
    if (!outcome) return;
    event.preventDefault();
    outcome.spot.classList.add("target");
  }

  drop(event) {
    const outcome = this.outcome(event);
    if (!outcome) return;
    event.preventDefault();
    this.dragEnd();
    this.root.focus({ preventScroll: true });
    this.outbox.add(outcome.edit);
  }

  dragEnd() {
    this.dragged = null;
    this.root.querySelector(".target")?.classList.remove("target");
    this.showSelection();
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".editor");
  root.editor ??= new Editor(root);
  root.editor.update(data, (edit) => setTriggerValue("edit", edit));
}
