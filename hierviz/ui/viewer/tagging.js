// The tag that the keys T and F stand for, and this person's tags on the open case.

const sameTag = (one, other) => one.toLowerCase() === other.toLowerCase();

class Tagging {
  constructor(viewer) {
    this.viewer = viewer;
    [this.box, this.input] = [".tagging", ".tagging input"].map((selector) => viewer.part(selector));
    this.input.oninput = () => {
      this.isTyped = true;
      viewer.draw();
    };
    // A key that was pressed before any tag had a name waits for Enter.
    this.input.onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing && this.name && this.waiting !== undefined) this.press(this.waiting);
    };
    this.input.onblur = () => (this.waiting = undefined);
  }

  get name() {
    const typed = this.input.value.normalize().trim().replace(/\s+/g, " ");
    return this.viewer.data.tagging.names.find((name) => sameTag(name, typed)) ?? typed;
  }

  // What is saved, with this tab's unacknowledged changes on top: pairs of a tag and true or false.
  mine(id) {
    let tags = this.viewer.data.around.find((each) => each.id === id)?.tags ?? [];
    for (const { change } of this.viewer.outbox.edits) {
      if (change.field !== "tag" || change.case !== id) continue;
      tags = [...tags.filter(([name]) => !sameTag(name, change.value.name)), [change.value.name, change.value.has]];
    }
    return tags.filter(([, has]) => has !== null);
  }

  words(id) {
    return this.mine(id).map(([name, has]) => (has ? name : `no ${name}`));
  }

  said(id) {
    return this.mine(id).find(([name]) => sameTag(name, this.name))?.[1];
  }

  press(has) {
    const id = this.viewer.view.case;
    if (!this.viewer.data.tagging || !id) return;
    if (!this.name) {
      this.input.focus();
      this.waiting = has;
      return;
    }
    this.waiting = undefined;
    this.viewer.change({ case: id, field: "tag", value: { name: this.name, has: this.said(id) === has ? null : has } });
  }

  show(id, tagging) {
    this.box.hidden = !tagging;
    if (!tagging) return;
    if (!this.isTyped) this.input.value = tagging.tag ?? tagging.names.at(-1) ?? "";
    redraw(this.box.querySelector("datalist"), tagging.names, (names) => names.map((name) => new Option(name)));
    redraw(this.box.querySelector(".badges"), this.words(id), (words) => words.map((each) => node("span", "badge", each)));
    this.box.querySelector("[data-action=has]").ariaPressed = this.said(id) === true;
    this.box.querySelector("[data-action=lacks]").ariaPressed = this.said(id) === false;
  }
}
