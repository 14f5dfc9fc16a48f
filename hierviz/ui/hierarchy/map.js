// The classes where their names' vectors put them, in their groups' colours. Each is tied to the
// middle of its finest group, so that a class which is far from its group stands out.

const MAP_MARGIN = 26;
const MAP_LETTER = 6.6;
const MAP_LINE = 14;
const MOST_MAP_NAMES = 150;

class LabelMap {
  constructor(editor) {
    this.editor = editor;
    this.figure = editor.root.querySelector(".map");
    this.svg = this.figure.querySelector("svg");
  }

  draw() {
    const { data, classes } = this.editor;
    this.spots = [];
    if (!data.map) return;
    this.figure.firstElementChild.textContent = data.map.caption;
    ({ width: this.width, height: this.height } = this.svg.getBoundingClientRect());
    const radius = clamp(30 / Math.sqrt(classes.size), 2.5, 7);
    const groups = new Map();
    this.spots = data.map.points.map(([name, across, down]) => {
      const node = classes.get(name);
      const [x, y] = [[across, this.width], [down, this.height]].map(
        ([share, side]) => MAP_MARGIN + share * (side - 2 * MAP_MARGIN),
      );
      const dot = shape("circle", { cx: x, cy: y, r: radius, fill: node.colour, class: "spot", "data-key": node.key });
      const spot = { node, x, y, dot, radius };
      if (!groups.has(node.parent)) groups.set(node.parent, []);
      groups.get(node.parent).push(spot);
      return spot;
    });
    const ties = new Map();
    for (const [group, spots] of groups) {
      if (!group.path.length) continue;
      const middle = ["x", "y"].map((axis) => spots.reduce((sum, spot) => sum + spot[axis], 0) / spots.length);
      const lines = spots.map(({ x, y }) => `M${middle}L${x} ${y}`).join("");
      ties.set(group.colour, (ties.get(group.colour) ?? "") + lines);
    }
    this.names = shape("g", {});
    const paths = [...ties].map(([stroke, d]) => shape("path", { stroke, d, "stroke-width": radius / 3 }));
    this.svg.replaceChildren(...paths, ...this.spots.map((spot) => spot.dot), this.names);
  }

  // Brings out the classes in these nodes, or all if there are none.
  follow(nodes) {
    if (!this.spots.length) return;
    const isIn = (node) => node && (nodes.includes(node) || isIn(node.parent));
    for (const { dot, node } of this.spots) dot.classList.toggle("chosen", Boolean(isIn(node)));
    this.svg.classList.toggle("following", nodes.length > 0);
    const sample = (spots) => spots.filter((_, index) => index % Math.ceil(spots.length / MOST_MAP_NAMES) === 0);
    const chosen = this.spots.filter(({ node }) => !nodes.length || isIn(node));
    // On a crowded map the others' names would hide what is chosen.
    const others = this.spots.length > FEW_CLASSES ? [] : this.spots.filter((spot) => !chosen.includes(spot));
    this.write(sample(chosen), others);
  }

  // Each name goes to the first side of its point where there is room for it.
  write(chosen, others) {
    const named = [...chosen, ...others];
    const taken = named.map(({ x, y, radius }) => [x - radius, y, 2 * radius]);
    const isFree = ([left, y, width]) =>
      left > 0 && left + width < this.width &&
      taken.every(([start, line, span]) => Math.abs(line - y) >= MAP_LINE || left > start + span || start > left + width);
    this.names.replaceChildren();
    for (const spot of named) {
      const { node, x, y, radius } = spot;
      const [width, gap] = [node.name.length * MAP_LETTER, radius + 4];
      const middle = clamp(x - width / 2, 1, this.width - width - 1);
      const sides = [[x + gap, y], [x - gap - width, y], [middle, y - MAP_LINE - 1], [middle, y + MAP_LINE + 1]];
      const place = sides.map((side) => [...side, width]).find(isFree);
      if (!place) continue;
      taken.push(place);
      this.names.append(shape("text", { x: place[0] + width / 2, y: place[1], class: others.includes(spot) ? "apart" : "" }, node.name));
    }
  }
}
