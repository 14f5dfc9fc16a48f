// Streamlit loses events that follow each other closely or are sent while it is disconnected. So
// only one is on its way at a time, and it is sent again until Python acknowledges it.

const RETRY_MS = 2000;

class Outbox {
  waiting = [];
  inFlight = null;

  // `report` hears how many edits are unacknowledged, and whether the server is overdue.
  // `isEdit` tells edits from events that may be lost. With `keptAs`, the component's key, they
  // outlast a reload, and `browser.js` delivers them if the component or the page is left.
  constructor(root, report = () => {}, { isEdit = () => true, keptAs = null } = {}) {
    Object.assign(this, { root, report, isEdit, keptAs });
    if (keptAs) {
      this.waiting = JSON.parse(sessionStorage.getItem(keptAs)) ?? [];
      (window.outboxes ??= new Map()).set(keptAs, this);
    }
    window.addEventListener("beforeunload", (event) => {
      if (root.isConnected && this.edits.length) event.preventDefault();
    });
  }

  get pending() {
    return this.inFlight ? [this.inFlight, ...this.waiting] : this.waiting;
  }

  get edits() {
    return this.pending.filter(this.isEdit);
  }

  update({ handled, version, inbox }, send) {
    Object.assign(this, { version, inbox, send });
    if (this.inFlight?.id === handled) this.inFlight = null;
    this.flush();
  }

  add(event) {
    this.waiting.push({ ...event, inbox: this.inbox, id: `${Date.now()}-${Math.random()}` });
    this.flush();
  }

  flush() {
    if (!this.inFlight && this.waiting.length) {
      this.inFlight = { ...this.waiting.shift(), version: this.version, retries: 0 };
      this.send(this.inFlight);
      this.retryLater();
    }
    this.root.ariaBusy = Boolean(this.inFlight);
    if (this.keptAs) sessionStorage.setItem(this.keptAs, JSON.stringify(this.edits));
    this.report(this.edits.length, this.inFlight?.retries > 0);
  }

  retryLater() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      if (!this.inFlight || !this.root.isConnected) return;
      this.inFlight.retries += 1;
      // Sending would restart a run that is under way, and a slow one would never end.
      if (!document.querySelector('[data-test-script-state="running"]')) this.send(this.inFlight);
      this.retryLater();
      this.flush();
    }, RETRY_MS);
  }
}
