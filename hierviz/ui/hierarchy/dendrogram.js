// The tree as a dendrogram, from its root on the left to a row for each class. Each level is a cut,
// on which its groups' names hang. The forks between two cuts say where a cut can move to.

const ROW = { least: 21, most: 52 };
const GROUP_WIDTH = { least: 64, most: 170 };
const NARROWEST_FORKS = 22;
const LETTER = 7.2;
const MARGIN = 10;
const HEADS_HEIGHT = 48;

class Dendrogram {
  constructor(editor) {
    this.editor = editor;
    editor.board.onscroll = () => editor.view === this && this.keepNamesInSight();
  }

  // The widths of a level's forks, of its names, and of the classes' names.
  columns(width) {
    const { counts, data } = this.editor;
    const longest = data.paths.reduce((most, path) => Math.max(most, path.at(-1).length), 0);
    const classes = clamp(longest * LETTER + 34, 90, 0.3 * width);
    const [levels, room] = [counts.length - 1, width - classes - MARGIN];
    const share = data.merges.length ? 0.52 : 0.76;
    const names = clamp((share * room) / Math.max(1, levels), GROUP_WIDTH.least, GROUP_WIDTH.most);
    return { classes, names, forks: Math.max(NARROWEST_FORKS, (room - levels * names) / (levels + 1)) };
  }

  draw(width, height) {
    const { editor } = this;
    const { classes, names, forks } = this.columns(width);
    this.cuts = editor.counts.map((_, level) => MARGIN + forks + level * (forks + names));
    this.forkWidth = forks;
    this.branch();
    this.ends = [];
    this.arrange(editor.top);
    this.row = clamp((height - HEADS_HEIGHT - 4) / this.ends.length, ROW.least, ROW.most);
    this.ends.forEach((node, place) => (node.y = (place + 0.5) * this.row));

    const size = { width: this.cuts.at(-1) + classes, height: this.ends.length * this.row };
    this.svg = shape("svg", { ...size, class: "branches" });
    [this.strokes, this.labels] = [new Map(), document.createDocumentFragment()];
    this.place(editor.top);
    this.svg.append(...[...this.strokes].map(([stroke, d]) => shape("path", { stroke, d })));
    editor.root.style.setProperty("--column", `${names}px`);
    editor.root.style.setProperty("--classes", `${classes}px`);
    editor.root.style.setProperty("--line", `${Math.min(size.height, height - HEADS_HEIGHT)}px`);
    editor.root.classList.toggle("dense", this.row < 28);
    editor.rows.replaceChildren(this.svg, this.labels);
    this.drawCuts();
    [this.height, this.slid] = [height - HEADS_HEIGHT, []];
    if (size.height > this.height) this.keepNamesInSight();
  }

  // The name of a group whose middle is out of sight slides along its cut, within the group's rows.
  keepNamesInSight() {
    const { board, labels, top } = this.editor;
    const [from, to] = [board.scrollTop + this.row / 2, board.scrollTop + this.height - this.row];
    for (const label of this.slid.splice(0)) label.style.transform = "";
    const seen = new Map();
    for (const end of this.ends.filter(({ y }) => y >= from && y <= to)) {
      for (let group = end.parent; group !== top; group = group.parent) seen.set(group, [seen.get(group)?.[0] ?? end.y, end.y]);
    }
    for (const [group, [first, last]] of seen) {
      if (group.y >= from && group.y <= to) continue;
      this.slid.push(labels.get(group.key));
      this.slid.at(-1).style.transform = `translateY(${clamp(group.y, first, last) - group.y}px)`;
    }
  }

  // Gives each group its `fork`. A fork has `parts`, which are members of the group or more forks.
  branch() {
    const { top, nodes, counts, data, classes } = this.editor;
    for (const node of [top, ...nodes.values()]) {
      const x = this.cuts[node.path.length] - this.forkWidth / 2;
      Object.assign(node, { joined: null, fork: { x, parts: [...node.children] } });
    }
    this.forkXs = counts.flatMap((count, level) => this.forksOf(level, counts[level - 1] ?? 1, count));
    const outermost = (part) => {
      while (part.joined) part = part.joined;
      return part;
    };
    // The finest first.
    for (let index = data.merges.length - 1; index >= 0; index--) {
      let [a, b] = data.merges[index].slice(0, 2).map((name) => classes.get(name));
      while (a.parent !== b.parent) [a, b] = [a.parent, b.parent];
      const fork = (a.parent.fork = { x: this.forkXs[index], parts: [a, b].map(outermost) });
      for (const part of fork.parts) part.joined = fork;
    }
  }

  // The places of the forks that make `to` groups of `from`. Half of a place is the fork's rank,
  // so that a cut can stand between any two, and half is how far apart its two sides are.
  forksOf(level, from, to) {
    const heights = this.editor.data.merges.slice(from - 1, to - 1).map((merge) => merge[2]);
    const span = heights[0] - heights.at(-1);
    return heights.map((height, rank) => {
      const byRank = (rank + 0.5) / heights.length;
      const byHeight = span > 1e-4 ? 0.1 + (0.8 * (heights[0] - height)) / span : byRank;
      return this.cuts[level] - this.forkWidth * (0.92 - 0.42 * (byRank + byHeight));
    });
  }

  // Lists the rows. A fork's sides keep the order that their classes had before the last edit.
  arrange(top) {
    const { editor } = this;
    const weigh = (part) => {
      const inner = part.parts ?? (part.children.length ? [part.fork] : []);
      inner.forEach(weigh);
      const own = inner.length ? 0 : editor.moved.has(part.name) ? 1e-6 : 1;
      part.weight = inner.reduce((sum, each) => sum + each.weight, own);
      part.seats = inner.reduce((sum, each) => sum + each.seats, own && own * this.seatOf(part));
      if (editor.data.merges.length) inner.sort((a, b) => a.seats / a.weight - b.seats / b.weight);
    };
    const seats = new Map();
    const list = (part, isShown) => {
      const isEnd = !part.parts && part !== top && (!part.children.length || editor.isFolded(part));
      if (isEnd && isShown) this.ends.push(part);
      if (isEnd && !part.children.length) seats.set(part.name, seats.size);
      else for (const each of part.parts ?? [part.fork]) list(each, isShown && !isEnd);
    };
    weigh(top);
    list(top, true);
    this.seats = seats;
  }

  seatOf(node) {
    return this.seats?.get(node.name) ?? node.rank;
  }

  // Draws a node or a fork with all that is in it, and returns the nodes that it holds together.
  place(part, group) {
    const { editor } = this;
    if (part.parts) {
      const members = part.parts.flatMap((each) => this.place(each, group));
      part.y = (part.parts[0].y + part.parts.at(-1).y) / 2;
      for (const each of part.parts) this.join(part, each, each.colour ?? group.colour);
      if (part !== group.fork) {
        const handle = Object.assign(element("div", "fork"), { members, title: "Drag this branch" });
        handle.style.color = group.colour;
        this.put(handle, part.x, part.y);
      }
      return members;
    }
    const level = part.path.length - 1;
    const isFolded = level >= 0 && part.children.length && editor.isFolded(part);
    part.x = this.cuts[level] ?? MARGIN;
    // A group comes before its members, for whoever hears the page read out.
    const label = level >= 0 && this.labels.appendChild(editor.label(part));
    if (part.children.length && !isFolded) {
      this.place(part.fork, part);
      part.y = part.fork.y;
      this.join(part, part.fork, part.colour);
    }
    if (label) this.put(label, part.x, part.y);
    // A group's name may run on to its first fork.
    if (label && part.children.length) label.style.maxWidth = `${part.fork.x - part.x - 8}px`;
    if (isFolded) {
      this.join(part, { x: this.cuts.at(-1), y: part.y }, part.colour);
      this.put(element("div", "folded", counted(part.size, "class", "classes")), this.cuts.at(-1), part.y);
    }
    return [part];
  }

  put(label, x, y) {
    Object.assign(label.style, { left: `${x}px`, top: `${y}px` });
    if (!label.parentNode) this.labels.append(label);
  }

  join(from, to, colour) {
    const bend = Math.min(7, Math.abs(to.y - from.y), to.x - from.x);
    const turn = `V${to.y - bend * Math.sign(to.y - from.y)}Q${from.x} ${to.y} ${from.x + bend} ${to.y}`;
    this.strokes.set(colour, `${this.strokes.get(colour) ?? ""}M${from.x} ${from.y}${turn}H${to.x}`);
  }

  drawCuts() {
    const { heads, counts, data, root } = this.editor;
    const focused = [...heads.children].indexOf(root.getRootNode().activeElement);
    const titles = counts.map((count, level) => {
      const isCut = level < counts.length - 1;
      const head = element("div", isCut ? "head cut" : "head");
      head.append(element("b", "count", isCut ? counted(count, "group") : counted(count, "class", "classes")));
      head.append(element("small", "stage", data.stages[level]));
      head.style.left = `${this.cuts[level]}px`;
      return isCut && data.merges.length ? this.movable(head, level) : head;
    });
    heads.replaceChildren(...titles);
    if (focused >= 0) (titles[focused]?.role ? titles[focused] : this.editor.board).focus({ preventScroll: true });
  }

  movable(cut, level) {
    const { counts, heads } = this.editor;
    Object.assign(cut, { role: "slider", tabIndex: 0, ariaLabel: `Groups at level ${level + 1}` });
    Object.assign(cut, { ariaValueMin: 1, ariaValueMax: counts.at(-1), ariaValueNow: counts[level] });
    cut.title = "Drag to cut elsewhere, or off either end to remove this level";
    const show = (count) => {
      cut.ariaValueNow = count;
      cut.firstChild.textContent = count > 1 && count < counts.at(-1) ? counted(count, "group") : "Remove";
    };
    const commit = () => this.cutAt([...heads.querySelectorAll(".cut")].map((each) => Number(each.ariaValueNow)));
    let grip;
    cut.onpointerdown = (event) => {
      grip = event.clientX - this.cuts[level];
      cut.setPointerCapture(event.pointerId);
    };
    cut.onpointermove = (event) => {
      if (!cut.hasPointerCapture(event.pointerId)) return;
      const x = clamp(event.clientX - grip, 0, this.cuts.at(-1));
      cut.style.left = `${x}px`;
      show(this.countAt(x));
    };
    cut.onpointerup = () => (Number(cut.ariaValueNow) === counts[level] ? this.drawCuts() : commit());
    cut.onpointercancel = () => this.drawCuts();
    cut.onkeydown = (event) => {
      const now = Number(cut.ariaValueNow);
      const count = { ArrowLeft: now - 1, ArrowRight: now + 1, Delete: 1 }[event.key];
      if (count === undefined) return;
      event.preventDefault();
      event.stopPropagation();
      show(count);
      commit();
    };
    return cut;
  }

  countAt(x) {
    return 1 + this.forkXs.filter((fork) => fork < x).length;
  }

  cutAt(counts) {
    this.editor.send({ action: "cut", counts: counts.map((count) => clamp(count, 1, this.editor.top.size)) });
  }

  addCut({ clientX }) {
    const { counts, data } = this.editor;
    const count = this.countAt(clientX - this.svg.getBoundingClientRect().left);
    if (data.merges.length && count > 1 && !counts.includes(count)) this.cutAt([...counts, count]);
  }

  // The path of the group that a point lies in: a group reaches from its own cut to the next.
  groupAt(spot, { clientX, clientY }) {
    if (spot.closest(".heads")) return null;
    const { left, top } = this.svg.getBoundingClientRect();
    const passed = this.cuts.slice(0, -1).filter((cut) => cut <= clientX - left).length;
    return this.ends[Math.floor((clientY - top) / this.row)]?.path.slice(0, passed);
  }
}
