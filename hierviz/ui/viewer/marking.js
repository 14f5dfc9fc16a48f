// A reader's mark, correction and note on the open case, and whether the server has them.

const NOTE_PAUSE_MS = 1000;

class Marking {
  // Changes that the server refused. They stay here until they are tried again.
  refused = [];

  constructor(viewer) {
    this.viewer = viewer;
    [this.buttons, this.right, this.note] = [".marks", ".right", ".note"].map((s) => viewer.part(s));
    this.buttons.onclick = ({ target }) => target.closest("button") && this.press(target.closest("button").value);
    this.right.onchange = ({ target }) => this.chooseRight(target);
    this.note.oninput = () => {
      this.typing ??= { case: this.entry.id, seen: this.mine(this.entry) };
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.sendNote(), NOTE_PAUSE_MS);
      viewer.showStatus();
    };
    this.note.onblur = () => this.sendNote();
    window.addEventListener("popstate", () => this.sendNote());
    window.addEventListener("beforeunload", (event) => {
      this.sendNote();
      if (this.refused.length && this.note.isConnected) event.preventDefault();
    });
  }

  // What is saved, with this tab's unacknowledged changes on top.
  mine({ id, mine }) {
    const changes = this.viewer.outbox.edits.map((event) => event.change).filter((each) => each.case === id);
    const changed = ({ field, value }) => ({ [field]: value, ...(field === "mark" && { right: null }) });
    return Object.assign({ ...mine }, ...changes.map(changed));
  }

  send(field, value, id = this.entry.id, seen = this.mine(this.entry)) {
    this.refused = this.refused.filter((each) => each.case !== id || each.field !== field);
    const lasting = this.viewer.data.around.find((each) => each.id === id)?.lasting;
    this.viewer.change({ case: id, lasting, field, value, seen });
  }

  // A mark made in another list stays in sight, even where it would not be offered.
  offered(entry) {
    const suits = ({ name }) => !entry?.actions || entry.actions.includes(name) || name === entry.mine.mark;
    return this.viewer.data.actions.filter(suits);
  }

  press(name) {
    const action = this.entry && this.offered(this.entry).find((each) => each.name === name);
    if (!action) return;
    const undoes = this.mine(this.entry).mark === name;
    this.sendNote();
    this.send("mark", undoes ? null : name);
    if (!undoes && action.asks) this.right.querySelector("input[list]")?.focus();
    else if (!undoes) this.finish();
  }

  finish() {
    this.viewer.dialog.focus();
    if (this.viewer.data.advance) this.viewer.act("next");
  }

  sendNote() {
    const typing = this.typing;
    this.typing = null;
    if (typing) this.send("note", this.note.value, typing.case, typing.seen);
  }

  chooseRight(input) {
    const [{ choices }, { type, value, checked }] = [this.viewer.data, input];
    if (type === "checkbox") {
      const others = (this.mine(this.entry).right ?? []).filter((name) => name !== value);
      if (!value) return this.send("right", checked ? [] : null);
      return this.send("right", checked ? [...others, value] : others.length ? others : null);
    }
    // The start of a name is enough, if no other starts so.
    const typed = value.trim().toLowerCase();
    const fitting = choices.filter((name) => name.toLowerCase().startsWith(typed));
    const exact = fitting.find((name) => name === value) ?? fitting.find((name) => name.length === typed.length);
    const chosen = typed ? (exact ?? (fitting.length === 1 ? fitting[0] : undefined)) : null;
    this.right.querySelector("small").textContent = chosen === undefined ? "Not saved: choose one class from the list." : "";
    if (chosen === undefined) return;
    // Leaving the box reports its text a second time.
    if (input.sent === (input.value = chosen ?? "")) return;
    input.sent = input.value;
    this.send("right", chosen && [chosen]);
    if (chosen) this.finish();
  }

  show(entry, { actions, choices, noneOfThem, notes }) {
    const isOther = entry?.id !== this.entry?.id;
    this.entry = entry;
    if (isOther) this.sendNote();
    const mine = entry ? this.mine(entry) : { note: "" };
    const button = ({ name, key }) =>
      Object.assign(node("button", "", node("kbd", "", key.toUpperCase()), " ", capitalised(name)), { value: name });
    redraw(this.buttons, this.offered(entry), (offered) => offered.map(button));
    for (const each of this.buttons.children) Object.assign(each, { disabled: !entry?.headline, ariaPressed: each.value === mine.mark });
    Object.assign(this.note, { readOnly: !entry, hidden: !notes });
    if (!this.typing && this.note.value !== mine.note) this.note.value = mine.note;
    this.right.hidden = !actions.some(({ name, asks }) => asks && name === mine.mark);
    if (!this.right.hidden) this.showRight(mine.right, choices, noneOfThem);
  }

  showRight(right, choices, noneOfThem) {
    const box = (value) => node("label", "", Object.assign(node("input", ""), { type: "checkbox", value }), value || noneOfThem);
    const field = () => {
      const input = Object.assign(node("input", ""), { ariaLabel: "What is right?", placeholder: "Type a class, then Enter" });
      input.setAttribute("list", "choices");
      return [input, Object.assign(node("datalist", "", ...choices.map((name) => new Option(name))), { id: "choices" }), node("small", "")];
    };
    redraw(this.right, [this.entry.id, choices], () => [
      node("legend", "", noneOfThem ? "What is right? Tick all that are present." : "What is right?"),
      ...(noneOfThem ? [...choices, ""].map(box) : field()),
      node("small", "unsaid", "Until you say, the label stays as it is."),
    ]);
    this.right.querySelector(".unsaid").hidden = Boolean(right);
    for (const input of this.right.querySelectorAll("input")) {
      if (noneOfThem) input.checked = input.value ? Boolean(right?.includes(input.value)) : right?.length === 0;
      else if (!input.matches(":focus")) input.sent = input.value = right?.[0] ?? "";
    }
  }
}
