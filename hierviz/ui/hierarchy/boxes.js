// The tree as nested boxes, which hold many classes on a screen. Levels stand in columns, or where
// those would push the classes out of sight, one above the other.

const NARROWEST_BOX = 76;
const WIDEST_BOX = 210;
const ROOM_FOR_CLASSES = 205;

class Boxes {
  constructor(editor) {
    this.editor = editor;
  }

  draw(width) {
    const { root, heads, rows, counts, top, data } = this.editor;
    const levels = counts.length - 1;
    const column = Math.min(0.6 * width, width - ROOM_FOR_CLASSES) / Math.max(1, levels) - 4;
    const isStacked = column < NARROWEST_BOX;
    root.classList.toggle("stacked", isStacked);
    root.style.setProperty("--column", `${Math.min(WIDEST_BOX, column)}px`);
    const titles = counts.map((count, level) => {
      const head = element("div", "head", level < levels ? `Level ${level + 1} (${count})` : `Classes (${count})`);
      head.append(element("small", "stage", data.stages[level]));
      return head;
    });
    heads.replaceChildren(...(isStacked ? titles.slice(-1) : titles));
    rows.replaceChildren(this.members(top));
  }

  members(group) {
    const { counts } = this.editor;
    const holdsClasses = group.path.length === counts.length - 1;
    const box = element("div", holdsClasses ? "classes" : "groups");
    box.dataset.group = keyOf(group.path);
    for (const node of group.children) box.append(holdsClasses ? this.editor.label(node) : this.row(node));
    return box;
  }

  row(group) {
    const row = element("div", "row");
    const folded = this.editor.isFolded(group) && element("div", "folded", counted(group.size, "class", "classes"));
    row.append(this.editor.label(group), folded || this.members(group));
    return row;
  }

  // The path of the group that a point lies in.
  groupAt(spot) {
    const box = spot.closest(".group, .classes, .heads");
    return box && JSON.parse(box.dataset.key ?? box.dataset.group ?? "[]");
  }
}
