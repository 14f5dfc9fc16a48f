// The list and the open case. The page moves on at once where it can, and tells Python afterwards.

const KEYS = {
  ArrowRight: "next", ArrowLeft: "previous", g: "close", n: "note", r: "regions", s: "map",
  t: "has", f: "lacks", i: "invert", "+": "in", "=": "in", "-": "out", a: "actual", 0: "reset",
};
const ZOOM_STEP = 2;
const POLL_MS = 1000;

class Viewer {
  constructor(root, scope) {
    this.root = root;
    this.dialog = this.part("dialog");
    this.stage = new Stage(root);
    this.films = new Films((film) => {
      this.draw();
      if (film) this.stage.prepare(film);
    });
    // Before the outbox, so that a note being typed is in it when the page is left.
    this.marking = new Marking(this);
    this.tagging = new Tagging(this);
    const options = { isEdit: (event) => event.change, keptAs: scope };
    this.outbox = new Outbox(root, (_, overdue) => this.showStatus(overdue), options);
    root.onclick = ({ target }) => {
      const { action, case: id } = target.closest("button")?.dataset ?? {};
      if (id === undefined) this.act(action);
      else this.look({ case: id });
    };
    for (const control of root.querySelectorAll("[data-view]")) {
      control.onchange = () => this.arrange(control);
    }
    // Streamlit has one-letter shortcuts of its own.
    root.onkeyup = (event) => event.stopPropagation();
    root.onkeydown = (event) => {
      event.stopPropagation();
      if (this.dialog.open) this.press(event);
    };
    this.dialog.onclose = () => this.view.case && !this.dialog.open && this.act("close");
    // Another tab may have saved something meanwhile.
    window.addEventListener("focus", () => root.isConnected && this.dialog.open && this.ask());
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  get view() {
    return Object.assign({ ...this.data.view }, ...this.outbox.pending.map((event) => event.view));
  }

  get entry() {
    const id = this.view.case;
    return this.data.cases.find((each) => each.id === id);
  }

  update(data, send) {
    const { id, change } = this.outbox.inFlight ?? {};
    if (change && id === data.handled) {
      this.hasSaved = data.outcome.saved;
      if (!this.hasSaved) this.marking.refused.push({ ...change, cause: data.outcome.text });
      if (data.outcome.saved && data.outcome.text) this.message = data.outcome.text;
    }
    this.data = data;
    this.outbox.update(data, send);
    this.films.keep(data.cases.map((each) => each.picture));
    this.draw();
    clearTimeout(this.poll);
    if (!data.isComplete) this.ask();
    else if (this.entry?.picture?.nearest?.isComing) this.poll = setTimeout(() => this.root.isConnected && this.ask(), POLL_MS);
  }

  ask() {
    if (!this.outbox.pending.length) this.outbox.add({});
  }

  look(view) {
    this.marking.sendNote();
    if ("case" in view) this.isBehind = false;
    const waiting = this.outbox.waiting;
    if (waiting.at(-1)?.view) view = { ...waiting.pop().view, ...view };
    if ("case" in view && !this.outbox.edits.length) this.message = this.hasSaved = null;
    this.outbox.add({ view });
    this.draw();
  }

  change(change) {
    this.outbox.add({ change });
    this.draw();
  }

  arrange(control) {
    const name = control.dataset.view;
    if (name === "subject") this.look({ subject: control.value, map: 1 });
    else if (name !== "sample") this.look({ [name]: control.value, page: 0 });
    else this.look({ sample: Math.max(0, Math.floor(control.value)), seed: this.newSeed(), page: 0 });
    if (this.dialog.open) this.dialog.focus();
  }

  newSeed() {
    return 1 + Math.floor(Math.random() * 99999);
  }

  // The open case's place and marks, which are known long before its sheet and its film.
  get near() {
    const id = this.view.case;
    return this.data.around.find((each) => each.id === id);
  }

  get position() {
    return this.near?.at ?? null;
  }

  // Past the cases that Python has named, the viewer cannot follow the reader, who may not notice.
  step(by) {
    const to = this.position + by;
    const id = this.near && this.data.around.find((each) => each.at === to)?.id;
    if (id !== undefined) this.look({ case: id });
    else if (!this.near || (to >= 0 && to < this.data.shown)) this.isBehind = true;
  }

  act(action) {
    const { stage, view, data } = this;
    const actions = {
      start: () => this.look({ case: data.start }),
      next: () => this.step(1),
      previous: () => this.step(-1),
      close: () => this.look({ case: "", page: Math.floor(this.position / data.pageSize) }),
      later: () => this.look({ page: view.page + 1 }),
      earlier: () => this.look({ page: view.page - 1 }),
      again: () => this.look({ seed: this.newSeed(), page: 0 }),
      retry: () => this.marking.refused.splice(0).forEach(({ cause, ...change }) => this.change(change)),
      note: () => this.marking.note.focus(),
      has: () => this.tagging.press(true),
      lacks: () => this.tagging.press(false),
      find: () => this.outbox.add({ find: true }),
      regions: () => (this.showsRegions = data.hasRegions && !this.showsRegions),
      map: () => data.hasMaps && this.look({ map: view.map ? 0 : 1 }),
      invert: () => stage.setInvert(!stage.invert),
      in: () => stage.zoomBy(ZOOM_STEP),
      out: () => stage.zoomBy(1 / ZOOM_STEP),
      actual: () => stage.zoomTo(1),
      reset: () => stage.reset(),
    };
    if (!actions[action]) return;
    actions[action]();
    this.draw();
  }

  press(event) {
    const { key, target } = event;
    // An empty box for what is right has no use for the arrows.
    const isIdle = target.list && !target.value && key?.match(/^Arrow(Left|Right)/);
    if (!isIdle && target.matches("textarea, select, input:not([type=checkbox])")) {
      const isDone = key === "Escape" || (key === "Enter" && !event.shiftKey && !target.matches("select"));
      if (isDone && !event.isComposing) event.preventDefault(), this.dialog.focus();
      return;
    }
    const mark = this.data.actions.find((each) => each.key === key.toLowerCase())?.name;
    const action = !mark && (KEYS[key] ?? KEYS[key.toLowerCase()]);
    if (event.ctrlKey || event.metaKey || event.altKey || !(action || mark)) return;
    event.preventDefault();
    if ((mark || action === "has" || action === "lacks") && (event.repeat || this.isBehind)) return;
    if (action) this.act(action);
    else this.marking.press(mark);
  }

  showStatus(overdue = this.overdue) {
    this.overdue = overdue;
    const [{ refused, typing }, unsaved] = [this.marking, this.outbox.edits.length];
    const changes = unsaved === 1 ? "1 change is" : `${unsaved} changes are`;
    let text = [this.hasSaved && "Saved.", this.message].filter(Boolean).join(" ");
    if (unsaved || typing) text = "Saving…";
    if (overdue) text = unsaved ? `${changes} not saved yet. This tab keeps trying until the server answers.` : "Waiting for the server…";
    if (this.isBehind) text = `The server has not kept up, and this is still ${this.view.case}. Keys mark nothing until you move to another case.`;
    if (refused.length) text = `Not saved, on ${[...new Set(refused.map((each) => each.case))].join(", ")}: ${refused[0].cause}`;
    for (const status of this.root.querySelectorAll(".status")) {
      status.firstElementChild.textContent = text;
      status.lastElementChild.hidden = !refused.length;
      status.classList.toggle("warning", Boolean(overdue || this.isBehind || refused.length || (this.message && !unsaved)));
    }
  }

  draw() {
    const isOpen = Boolean(this.view.case);
    const { marked, chosen, actions } = this.data;
    this.root.classList.toggle("look-only", !actions.length);
    for (const bar of this.root.querySelectorAll("progress")) Object.assign(bar, { max: chosen || 1, value: marked });
    for (const words of this.root.querySelectorAll(".progress")) words.textContent = `${count(marked)} of ${count(chosen)} marked`;
    if (isOpen && !this.dialog.open && this.root.isConnected) this.dialog.showModal(), this.dialog.focus();
    if (!isOpen && this.dialog.open) this.dialog.close();
    if (!isOpen) this.drawList();
    this.drawCase(this.entry);
    this.showStatus();
  }

  drawList() {
    const { view, data } = this;
    const control = (name) => this.part(`[data-view=${name}]`);
    const same = (text) => [text, text];
    const shows = [["", "Marked or not"], ["unmarked", "Not marked"], ["marked", "Marked"]];
    const orders = data.orders.flatMap((name) => [[name, `${name}, rising`], [`-${name}`, `${name}, falling`]]);
    fillSelect(control("show"), [...shows, ...data.actions.map(({ name }) => [name, capitalised(name)])], view.show);
    fillSelect(control("where"), [["", "Every case"], ...data.filters.map(same)], view.where);
    fillSelect(control("sort"), [["", "As listed"], ...orders], view.sort);
    for (const name of ["find", "sample"]) if (!control(name).matches(":focus")) control(name).value = view[name] || "";
    control("find").placeholder = control("find").ariaLabel = data.hasTexts ? "Find a word or an id" : "Find an id";
    this.part("[data-action=again]").hidden = !view.sample;
    const narrowed = data.shown < data.total && `Showing ${count(data.shown)} of ${count(data.total)} cases.`;
    if (narrowed && !this.wasNarrowed) this.part("details").open = true;
    this.wasNarrowed = narrowed;
    this.part(".notice").textContent = [narrowed, ...data.notices].filter(Boolean).join(" ");
    const start = this.part("[data-action=start]");
    start.textContent = data.marked && data.marked < data.chosen ? "Continue reading" : "Open the viewer";
    start.disabled = data.start === null;
    const tagged = data.tiles.map((tile) => ({ ...tile, tags: this.tagging.words(tile.id) }));
    if (!data.view.case) redraw(this.part(".tiles"), tagged, (tiles) => tiles.map(tileOf));
    const pages = Math.ceil(data.shown / data.pageSize);
    this.part(".pages").hidden = pages < 2;
    this.part(".pages span").textContent = `Page ${count(view.page + 1)} of ${count(pages)}`;
    this.part("[data-action=earlier]").disabled = view.page <= 0;
    this.part("[data-action=later]").disabled = view.page + 1 >= pages;
  }

  drawCase(entry) {
    const { view, data, position } = this;
    this.part("h2").textContent = view.case;
    this.part(".position").textContent = position === null ? "" : `${count(position + 1)} of ${count(data.shown)}`;
    this.part("[data-action=previous]").ariaDisabled = !position;
    this.part("[data-action=next]").ariaDisabled = position === null || position + 1 >= data.shown;
    this.part(".reader").textContent = data.reader ? `Your mark · ${data.reader}` : "Your mark";
    const { picture, mine, ...words } = entry ?? {};
    redraw(this.part(".verdict"), words, entry ? verdictOf : () => []);
    redraw(this.part(".details"), words, entry ? detailsOf : () => []);
    // A key is meant for the case that is named, though its sheet and its film may be on their way.
    const unknown = view.case ? { id: view.case, mine: { mark: null, note: "", right: null } } : undefined;
    this.marking.show(entry ?? this.near ?? unknown, data);
    this.tagging.show(view.case, data.tagging);
    this.drawPicture(picture);
    this.drawNearest(picture?.nearest);
    // A control that has gone must not take the keys with it.
    if (this.dialog.open && document.hasFocus() && !this.dialog.matches(":focus-within")) this.dialog.focus();
  }

  // It keeps its place while the next case's are on their way, so that the image does not jump.
  drawNearest(nearest) {
    const strip = this.part(".nearest");
    if (nearest) {
      const isUnderImage = nearest.tiles && !this.dialog.classList.contains("no-image");
      const next = this.part(isUnderImage ? "footer" : ".details");
      if (strip.nextElementSibling !== next) next.before(strip);
      strip.hidden = false;
    }
    strip.dataset.case = nearest?.tiles ? this.view.case : "";
    redraw(strip, nearest ?? null, nearest ? nearestOf : () => []);
  }

  drawPicture(picture) {
    const { view, stage } = this;
    const { film, error } = this.films.byUrl.get(picture?.url) ?? {};
    const subjects = picture?.subjects ?? [];
    const subject = subjects.includes(view.subject) ? view.subject : subjects[0];
    const [map, regions] = [view.map ? picture?.maps[subject] : null, (this.showsRegions && picture?.regions) || []];
    if (picture) this.dialog.classList.toggle("no-image", !picture.image && !picture.error);
    let absence = film ? "" : "Loading…";
    if (error) absence = `The image did not arrive (${error}). It is asked for again when the server answers.`;
    if (picture?.error) absence = `No image: ${picture.error}${this.data.actions.length ? " You can still mark this case." : ""}`;
    this.part(".absence").textContent = absence;
    this.part(".size").textContent = film ? `${count(film.width)} × ${count(film.height)}` : "";
    const lines = [
      this.showsRegions && film && !regions.length && (picture.noRegions ?? "No expert region is known for this image."),
      view.map && film && (subject ? (map?.error ?? map?.text ?? "Making the map…") : (picture.noMaps ?? "There is no model or imported map for this case.")),
      picture?.caution,
    ];
    redraw(this.part(".over"), [picture?.warning, lines.filter(Boolean)], ([warning, notes]) => [
      warning && node("p", "warning", warning),
      ...notes.map((text) => node("p", "", text)),
    ]);
    const select = this.part("[data-view=subject]");
    select.hidden = !view.map || subjects.length < 2;
    fillSelect(select, subjects.map((name) => [name, name]), subject);
    // An image of more than 8 bits needs a window, whatever it shows.
    if (film) this.dialog.classList.toggle("deep", film.bytes > 1);
    this.dialog.classList.toggle("medical", this.data.isMedical);
    this.part("[data-action=map]").hidden = !this.data.hasMaps;
    this.part("[data-action=regions]").hidden = !this.data.hasRegions;
    for (const [action, on] of Object.entries({ regions: this.showsRegions, map: view.map, invert: stage.invert })) {
      this.part(`[data-action=${action}]`).ariaPressed = Boolean(on);
    }
    stage.show(view.case, film ?? null, regions, map?.picture);
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".viewer");
  root.viewer ??= new Viewer(root, data.scope);
  root.viewer.update(data, (event) => setTriggerValue("event", event));
}
