// Dragging by pointer events, which a mouse, a pen and a finger all send.

const LEAST_DRAG = 5;
const SCROLL_EDGE = 26;
const SCROLL_AFTER_MS = 300;

class Dragging {
  constructor(editor) {
    this.editor = editor;
    editor.root.addEventListener("pointerdown", (event) => this.press(event));
  }

  press(start) {
    const { editor } = this;
    const grabbed = editor.nodesAt(start);
    this.hasDragged = false;
    if (start.button || !start.isPrimary || !grabbed.length || start.target.matches("input")) return;
    const nodes = grabbed.every((node) => editor.selected.has(node.key)) ? editor.chosen() : grabbed;
    const listening = new AbortController();
    const listen = (type, handle) => addEventListener(type, handle, { signal: listening.signal, capture: true });
    const end = (outcome) => {
      listening.abort();
      cancelAnimationFrame(this.frame);
      this.edgeSince = null;
      editor.root.classList.remove("dragging");
      editor.aim(null);
      if (outcome) editor.send(outcome.edit, nodes);
    };
    listen("pointermove", (event) => {
      const distance = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
      if (event.pointerId !== start.pointerId || (!this.hasDragged && distance < LEAST_DRAG)) return;
      if (!this.hasDragged) editor.select(nodes);
      this.hasDragged = true;
      editor.root.classList.add("dragging");
      this.follow(nodes, event);
    });
    listen("pointerup", () => end(this.hasDragged && this.outcome));
    listen("pointercancel", () => end());
    listen("keydown", ({ key }) => key === "Escape" && end());
  }

  follow(nodes, event) {
    const { editor } = this;
    const spot = editor.root.getRootNode().elementFromPoint(event.clientX, event.clientY);
    this.outcome = spot && editor.outcomeAt(nodes, spot, event);
    editor.aim(this.outcome);
    const what = nodes.length > 1 ? `${nodes[0].name} +${nodes.length - 1}` : nodes[0].name;
    editor.showTip(event, element("b", "", what), this.outcome?.text ?? "");

    // A pointer that rests at the board's upper or lower edge scrolls it.
    const [top, bottom] = [editor.heads, editor.board].map((part) => part.getBoundingClientRect().bottom);
    const past = event.clientY - clamp(event.clientY, top + SCROLL_EDGE, bottom - SCROLL_EDGE);
    this.edgeSince = past ? (this.edgeSince ?? performance.now()) : null;
    cancelAnimationFrame(this.frame);
    if (!past) return;
    this.frame = requestAnimationFrame((now) => {
      if (now - this.edgeSince > SCROLL_AFTER_MS) editor.board.scrollTop += past / 2;
      this.follow(nodes, event);
    });
  }
}

// What putting the nodes in the group at `path` would do: the edit, its description, and where.
function outcomeOf(dragged, path, onClass) {
  const nodes = dragged.map((node) => node.path);
  if (onClass?.path.length === 1 && !dragged.includes(onClass)) {
    return { path: onClass.path, edit: { action: "group", nodes: [onClass.path, ...nodes] }, text: `Group with ${onClass.name}` };
  }
  // A branch that is dropped among finer groups goes beside the one of its own level there.
  const level = Math.min(...nodes.map((node) => node.length));
  if (level < path.length) path = path.slice(0, level - 1);
  const staysPut = nodes.every((node) => node.length === path.length + 1 && within(node, path));
  if (staysPut || nodes.some((node) => within(path, node))) return null;
  if (nodes.every((node) => node.length === path.length)) {
    return { path, edit: { action: "merge", nodes: [path, ...nodes] }, text: `Merge into ${path.at(-1)}` };
  }
  const text = path.length ? `Move into ${path.at(-1)}` : "Move to the top level";
  return { path, edit: { action: "move", nodes, parent: path }, text };
}
