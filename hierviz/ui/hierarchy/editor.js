// The tree's editor: its nodes, the selection, the tools and the keys. Python applies the edits, so
// what is drawn is what is saved. `dendrogram.js` or `boxes.js` lays the nodes out.

const MOST_UNFOLDED_CLASSES = 2000;
const MOST_REVEALED_MATCHES = 200;
const MOST_DENDROGRAM_CLASSES = 200;
const LEAST_HEIGHT = 260;
const MOST_UNSCROLLED_CLASSES = 16;
const NARROW = 760;
const TRAINING = ":is(.st-key-retrain, .st-key-train_three, .st-key-use_tree)";
const BELOW = ".st-key-below_editor";
const TYPED = "hierviz-group-name";
const ROOT_COLOUR = "#8a8f98";
const loosely = (text) => text.toLowerCase().replace(/[\s_]+/g, "");

class Editor {
  nodes = new Map();
  folds = new Map();
  selected = new Set();
  pointed = [];
  // Where each class's groups stood, so that an edit does not reorder the rows.
  ranks = new Map();
  // The names of the classes that were moved last.
  moved = new Set();
  // The nodes that Move has picked up, until they are put down.
  carried = null;
  // The name that is being typed. It outlasts a redraw and, until the server has it, a reload.
  typed = null;

  constructor(root) {
    this.root = root;
    for (const part of ["board", "rows", "heads", "search", "hint", "tip"]) this[part] = root.querySelector(`.${part}`);
    this.outbox = new Outbox(root, (count, overdue) => this.showSaving(count, overdue));
    [this.dendrogram, this.boxes, this.map, this.dragging] = [Dendrogram, Boxes, LabelMap, Dragging].map(
      (Part) => new Part(this),
    );
    this.search.oninput = () => {
      this.draw();
      this.reveal(this.rows.querySelector(".match"));
    };
    this.search.onkeydown = (event) => event.stopPropagation(); // Streamlit has one-letter shortcuts.
    root.querySelector(".tools").onclick = (event) => this.act(event.target.dataset.action);
    this.rows.onclick = this.map.svg.onclick = (event) => this.click(event);
    this.rows.ondblclick = (event) => {
      if (event.target === this.dendrogram.svg) this.dendrogram.addCut(event);
      else if (!event.target.matches(".fold")) this.startRenaming(this.nodesAt(event)[0]);
    };
    root.onpointerover = (event) => this.hover(event);
    root.onpointerleave = () => (this.tip.hidden = true);
    root.onkeydown = (event) => this.press(event);
    const resizes = new ResizeObserver(() => this.fit());
    for (const each of [root, document.querySelector(".stMainBlockContainer")]) resizes.observe(each);
    addEventListener("resize", () => this.fit());
    addEventListener("hierviz-cell", ({ detail }) => root.isConnected && this.point(detail));
    for (const type of ["pointerdown", "pointerup", "click"]) {
      addEventListener(type, (event) => root.isConnected && this.holdTraining(event), { capture: true });
    }
  }

  // Training is for the tree as it is shown, so a press waits for the edits that are on their way,
  // such as the name that it ends. Until a first edit is saved Retrain is disabled, and has
  // pointer events but no click.
  async holdTraining(event) {
    const pressed = event.target.closest?.(TRAINING);
    if (event.button || !pressed) return;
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
    if (this.version !== before) document.querySelector(`.${pressed.className.match(/st-key-\S+/)} button`)?.click();
  }

  update(data, send) {
    const content = JSON.stringify([data.version, data.merges, data.stages, data.map]);
    this.data = data;
    if (content !== this.content) {
      const left = JSON.parse(sessionStorage.getItem(TYPED));
      if (!this.version && left?.version === data.version) this.typed = left;
      [this.content, this.version] = [content, data.version];
      this.build(data);
      this.draw();
      this.reveal(this.awaitsMove && this.labels.get(this.chosen()[0]?.key));
    }
    const wasBusy = this.outbox.inFlight;
    this.outbox.update(data, send);
    if (!wasBusy || this.outbox.inFlight) return;
    this.awaitsMove = false;
    if (wasBusy.action === "cut") this.draw(); // If it was refused, its line goes back.
  }

  send(edit, moving = []) {
    if (moving.length) {
      const paths = this.data.paths.filter((path) => moving.some((node) => within(path, node.path)));
      [this.moved, this.awaitsMove] = [new Set(paths.map((path) => path.at(-1))), true];
      this.board.focus({ preventScroll: true });
    }
    this.outbox.add(edit);
  }

  // The board, and what stands below it, end on the first screen if they start there.
  room() {
    const top = this.board.getBoundingClientRect().top + (document.querySelector(".stMain")?.scrollTop ?? 0);
    const room = innerHeight - top - (document.querySelector(BELOW)?.offsetHeight ?? -16) - 30;
    // A short tree is shown whole, even if the page must then scroll.
    const whole = this.top?.size <= MOST_UNSCROLLED_CLASSES ? HEADS_HEIGHT + 4 + this.top.size * ROW.least : 0;
    const height = Math.max(whole, room > LEAST_HEIGHT ? room : innerHeight - 240);
    return { width: this.root.clientWidth, height: Math.round(height) };
  }

  fit() {
    if (this.counts && this.root.isConnected && JSON.stringify(this.room()) !== this.drawnFor) this.draw();
  }

  // The true and the predicted node of the cell that was chosen in a matrix.
  point(paths) {
    this.pointed = paths.map((path) => path && keyOf(path));
    this.selected.clear();
    this.draw();
    this.reveal(this.rows.querySelector(".true") ?? this.rows.querySelector(".predicted"));
  }

  // Scrolls the board, and never the page.
  reveal(label) {
    if (!label) return;
    const offset = label.getBoundingClientRect().top - this.board.getBoundingClientRect().top;
    const isHidden = offset < this.heads.offsetHeight || offset > this.board.clientHeight - 20;
    if (isHidden) this.board.scrollTop += offset - this.board.clientHeight / 3;
  }

  showSaving(count, overdue) {
    const status = this.root.querySelector(".saving");
    if (!count && !this.typed) sessionStorage.removeItem(TYPED);
    const edits = count === 1 ? "1 edit is" : `${count} edits are`;
    status.classList.toggle("overdue", overdue);
    if (overdue) status.textContent = `${edits} not saved yet. Waiting for the server…`;
    else status.textContent = count ? "Saving…" : this.data?.saved ? "Every edit is saved" : "";
  }

  build({ paths, colours, counts }) {
    const colourOf = new Map(colours);
    // An edit may rename or move what is selected, so it is found again by a class in it.
    const firstClass = (node) => (node.children.length ? firstClass(node.children[0]) : node.name);
    const held = this.chosen().map((node) => [firstClass(node), this.counts.length - node.path.length]);
    this.counts = counts;
    this.top = { path: [], children: [], size: paths.length, colour: ROOT_COLOUR };
    [this.nodes, this.classes, this.carried] = [new Map(), new Map(), null];
    const earlier = this.ranks;
    this.ranks = new Map();
    for (const path of paths) {
      let parent = this.top;
      path.forEach((name, level) => {
        const key = keyOf(path.slice(0, level + 1));
        if (!this.nodes.has(key)) {
          const inherited = earlier.get(`${level} ${path.at(-1)}`) ?? this.nodes.size;
          const node = { key, name, parent, path: path.slice(0, level + 1), children: [], size: 0 };
          node.rank = earlier.get(key) ?? inherited + 0.5;
          node.colour = colourOf.get(path[0]);
          this.nodes.set(key, node);
          parent.children.push(node);
        }
        parent = this.nodes.get(key);
        parent.size += 1;
        this.ranks.set(key, parent.rank).set(`${level} ${path.at(-1)}`, parent.rank);
      });
      this.classes.set(parent.name, parent);
    }
    for (const node of [this.top, ...this.nodes.values()]) {
      if (node.path.length < counts.length - 1) node.children.sort((a, b) => a.rank - b.rank);
    }
    const found = held.map(([name, height]) => this.classes.get(name)?.path.slice(0, counts.length - height));
    this.selected = new Set(found.map(keyOf).filter((key) => this.nodes.has(key)));
  }

  get viewKey() {
    return `hierviz-tree-view-${this.top.size}`;
  }

  draw() {
    const wanted = loosely(this.search.value);
    const all = wanted ? [...this.nodes.values()] : [];
    const matches = all.filter((node) => loosely(node.name).includes(wanted));
    this.matches = new Set(matches);
    this.revealed = new Set(
      [...matches.slice(0, MOST_REVEALED_MATCHES), ...this.pointed.flatMap((key) => this.nodes.get(key) ?? [])]
        .flatMap(({ path }) => path.map((_, level) => keyOf(path.slice(0, level)))),
    );
    const { classList, style } = this.root;
    classList.toggle("narrow", this.root.clientWidth < NARROW);
    classList.toggle("mapped", Boolean(this.data.map));
    classList.toggle("uncut", !this.data.merges.length);
    classList.toggle("few", this.top.size <= FEW_CLASSES);
    const room = this.room();
    this.drawnFor = JSON.stringify(room);
    style.setProperty("--height", `${room.height}px`);
    const width = this.board.clientWidth;
    const isSmall = this.top.size <= MOST_DENDROGRAM_CLASSES && this.dendrogram.columns(width).forks > NARROWEST_FORKS;
    const view = localStorage.getItem(this.viewKey) ?? (isSmall ? "dendrogram" : "boxes");
    [this.view, this.root.dataset.view] = [this[view], view];
    this.root.querySelector("[data-action=view]").textContent = view === "boxes" ? "Dendrogram" : "Boxes";

    const open = this.rows.querySelector(".renaming");
    if (open) open.onblur = null; // Removing it would send half a name.
    this.map.draw();
    this.labels = new Map();
    this.view.draw(width, room.height);
    if (this.typed) this.startRenaming(this.nodes.get(this.typed.key), this.typed.name);
    this.select(this.chosen(), wanted ? `${matches.length} found` : undefined);
  }

  isFolded(node) {
    const atFirst = this.top.size > MOST_UNFOLDED_CLASSES && node.size > 1;
    return !this.revealed.has(node.key) && (this.folds.get(node.key) ?? atFirst);
  }

  label(node) {
    const label = element("div", node.children.length ? "node group" : "node class");
    if (node.children.length) {
      const isFolded = this.isFolded(node);
      const toggle = element("button", "fold", isFolded ? "▸" : "▾");
      label.append(Object.assign(toggle, { tabIndex: -1, ariaLabel: `${isFolded ? "Unfold" : "Fold"} ${node.name}` }));
    }
    label.append(nameOf(node));
    label.dataset.key = node.key;
    label.style.setProperty("--colour", node.colour);
    label.classList.toggle("match", this.matches.has(node));
    ["true", "predicted"].forEach((side, k) => label.classList.toggle(side, this.pointed[k] === node.key));
    label.classList.toggle("repeat", node.children.length === 1 && node.children[0].name === node.name);
    this.labels.set(node.key, label);
    return label;
  }

  // The node under the pointer, in the tree or on the map, or the nodes that a fork holds together.
  nodesAt({ target }) {
    return target.members ?? [this.nodes.get(target.closest("[data-key]")?.dataset.key) ?? []].flat();
  }

  chosen() {
    return [...this.selected].map((key) => this.nodes.get(key));
  }

  select(nodes, hint) {
    this.selected = new Set(nodes.map((node) => node.key));
    for (const label of this.rows.querySelectorAll(".selected")) label.classList.remove("selected");
    for (const key of this.selected) this.labels.get(key)?.classList.add("selected");
    this.map.follow(nodes);
    dispatchEvent(new CustomEvent("hierviz-nodes", { detail: nodes.map((node) => node.path) }));
    const groups = nodes.length > 0 && nodes.every((node) => node.children.length);
    const one = groups && nodes.length === 1;
    const allowed = { move: nodes.length > 0, group: nodes.length > 0, rename: one, remove: one, merge: groups && !one };
    for (const [action, enabled] of Object.entries(allowed)) this.tool(action).disabled = !enabled;
    const what = nodes.length === 1 ? nodes[0].name : nodes.length ? `${nodes.length} selected` : "";
    this.hint.textContent = hint ?? (this.carried ? `Click where it goes, or press Enter there. ${what}` : what);
  }

  tool(action) {
    return this.root.querySelector(`[data-action=${action}]`);
  }

  outcomeAt(nodes, spot, event) {
    if (!this.board.contains(spot)) return null;
    const path = this.view.groupAt(spot, event);
    const [under] = this.nodesAt({ target: spot });
    return path && outcomeOf(nodes, path, under?.children.length ? null : under);
  }

  // Lights up the group that a drop would go to.
  aim(outcome) {
    this.root.querySelector(".target")?.classList.remove("target");
    if (outcome) (this.labels.get(keyOf(outcome.path)) ?? this.heads).classList.add("target");
    else this.tip.hidden = true;
  }

  showTip({ clientX, clientY }, ...content) {
    this.tip.replaceChildren(...content);
    this.tip.hidden = false;
    const place = () => {
      const left = Math.min(clientX + 16, innerWidth - this.tip.offsetWidth - 8);
      this.tip.style.cssText = `left: ${left}px; top: ${clientY - this.tip.offsetHeight - 10}px`;
    };
    this.tip.querySelector("img")?.addEventListener("load", place);
    place();
  }

  // A class's examples, and any name that is not written out in full.
  hover(event) {
    if (this.root.classList.contains("dragging")) return;
    const [node] = event.target.members ? [] : this.nodesAt(event);
    const name = event.target.closest(".node")?.querySelector(".name");
    const own = node?.children.length === 0 && this.data.examples.find(([name]) => loosely(name) === loosely(node.name));
    const { picture, texts = [] } = own?.[1] ?? {};
    const examples = picture ? [Object.assign(new Image(), { src: picture, alt: "" })] : texts.map((text) => element("p", "", text));
    const isUnread = event.target.matches(".spot") || name?.scrollWidth > name?.clientWidth;
    if (node && (examples.length || isUnread)) this.showTip(event, element("b", "", node.name), ...examples);
    else this.tip.hidden = true;
  }

  click(event) {
    if (event.target.matches("input") || this.dragging.hasDragged) return;
    const nodes = this.nodesAt(event);
    if (event.target.matches(".fold")) return this.fold(nodes[0]);
    if (this.carried) return this.putDown(this.outcomeAt(this.carried, event.target, event));
    const kept = event.ctrlKey || event.metaKey || event.shiftKey ? this.chosen() : [];
    this.select([...kept, ...nodes].filter((node) => !(kept.includes(node) && nodes.includes(node))));
    if (event.target.matches(".spot")) this.reveal(this.labels.get(nodes[0].key));
  }

  fold(group) {
    this.folds.set(group.key, !this.isFolded(group));
    this.draw();
  }

  putDown(outcome) {
    const nodes = this.carried;
    this.carried = null;
    this.select(nodes);
    if (outcome) this.send(outcome.edit, nodes);
  }

  // The nodes of a level that are drawn, from the top down.
  shownAt(length) {
    const nodes = [...this.labels.keys()].map((key) => this.nodes.get(key)).filter((node) => node.path.length === length);
    return this.view === this.dendrogram ? nodes.sort((a, b) => a.y - b.y) : nodes;
  }

  beside(node, step) {
    const level = this.shownAt(node.path.length);
    return level[level.indexOf(node) + step];
  }

  press(event) {
    if (event.target.matches("input")) return;
    const key = `${event.ctrlKey || event.metaKey ? "ctrl " : ""}${event.key.toLowerCase()}`;
    const at = this.chosen().at(-1);
    const step = { arrowup: -1, arrowdown: 1 }[key];
    const action = { "ctrl x": "move", "ctrl g": "group", "ctrl m": "merge", f2: "rename", delete: "remove" }[key];
    if (key === "ctrl z" || key === "ctrl y") this.send({ action: key === "ctrl y" || event.shiftKey ? "redo" : "undo" });
    else if (event.target !== this.board && !action) return;
    else if (action) this.tool(action).click();
    else if (key === "escape") this.carried ? this.putDown(null) : this.select([]);
    else if (at && this.carried && (key === "enter" || key === "ctrl v")) {
      this.putDown(at.children.length ? outcomeOf(this.carried, at.path) : outcomeOf(this.carried, at.parent.path, at));
    } else if (at && step && event.altKey) {
      const group = at.parent !== this.top && this.beside(at.parent, step);
      this.carried = this.chosen();
      this.putDown(group && outcomeOf(this.carried, group.path));
    } else if (key.startsWith("arrow")) this.walk(at, key, step, event.shiftKey);
    else if (key === " " && at?.children.length) this.fold(at);
    else if (key === "enter") this.startRenaming(at);
    else return;
    event.preventDefault();
  }

  walk(from, key, step, isAdding) {
    const inside = (group) => this.shownAt(group.path.length + 1).find((node) => node.parent === group);
    const to = !from ? inside(this.top) : step ? this.beside(from, step) : key === "arrowleft" ? from.parent : inside(from);
    if (!to?.key) return;
    this.select([...(isAdding ? this.chosen().filter((node) => node !== to) : []), to]);
    this.reveal(this.labels.get(to.key));
  }

  act(action) {
    const chosen = this.chosen();
    if (!action) return;
    this.board.focus({ preventScroll: true });
    if (action === "rename") this.startRenaming(chosen[0]);
    else if (action === "move") this.select((this.carried = chosen));
    else if (action === "view") {
      localStorage.setItem(this.viewKey, this.view === this.boxes ? "dendrogram" : "boxes");
      this.draw();
    } else if (action === "fold" || action === "unfold") {
      for (const key of this.nodes.keys()) this.folds.set(key, action === "fold");
      this.draw();
    } else this.send({ action, nodes: chosen.map((node) => node.path) });
  }

  startRenaming(group, resumed) {
    const label = group?.children.length && this.labels.get(group.key);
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
    label.querySelector(".name").replaceWith(input);
    const finish = (keep) => {
      this.typed = input.onblur = null;
      input.replaceWith(nameOf(group));
      if (keep && input.value.trim() && input.value !== group.name) {
        this.send({ action: "rename", nodes: [group.path], name: input.value });
      } else sessionStorage.removeItem(TYPED);
    };
    input.onblur = () => finish(true);
    input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      finish(event.key === "Enter");
      this.board.focus({ preventScroll: true });
    };
    input.focus({ preventScroll: true });
    if (resumed === undefined) input.select();
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".editor");
  root.editor ??= new Editor(root);
  root.editor.update(data, (edit) => setTriggerValue("edit", edit));
}
