// What stands beside the image, and the tiles of the grid. Users' text is only ever set as text.

function node(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter((child) => child !== null && child !== undefined && child !== false));
  return made;
}

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const count = (number) => number.toLocaleString("en");

// Leaves alone what has not changed, so that it keeps its focus, its scroll and an open menu.
function redraw(place, content, make) {
  const key = JSON.stringify(content);
  if (place.drawn !== key) place.replaceChildren(...make(content).filter(Boolean));
  place.drawn = key;
}

function fillSelect(select, options, value) {
  redraw(select, options, () => options.map(([id, text]) => new Option(text, id)));
  select.value = options.some(([id]) => id === value) ? value : (options[0]?.[0] ?? "");
}

function scoreLine({ name, text, outcome, share, threshold, is_mistake }) {
  const [fill, tick] = [node("i", "fill"), node("i", "tick")];
  [fill.style.width, tick.style.left] = [`${100 * share}%`, `${100 * threshold}%`];
  return node(
    "li",
    is_mistake ? "mistake" : outcome ? "telling" : "",
    node("span", "name", name, " ", node("small", "", outcome)),
    node("span", "bar", share !== null && fill, threshold !== null && tick),
    node("span", "number", text),
  );
}

function pairs(entries) {
  return node("dl", "", ...entries.flatMap(([name, value]) => [node("dt", "", name), node("dd", "", value)]));
}

const passage = (tag, text) => Object.assign(node(tag, "passage", text), { dir: "auto" });

function verdictOf({ text, headline, paths, badges, remark }) {
  const said = (title, name) => node("span", "", node("b", "", name), paths[title] ? node("small", "path", `in ${paths[title]}`) : null);
  return [
    text && passage("p", text),
    pairs(headline.map(([title, name]) => [title, said(title, name)])),
    badges.length && node("p", "badges", ...badges.map((badge) => node("span", "badge", badge))),
    remark && node("p", "", remark),
  ];
}

function detailsOf({ lines, facts, others, history, link }) {
  const part = (title, items, make) => (items.length ? [node("h3", "", title), make(items)] : []);
  const list = (className, make) => (items) => node("ul", className, ...items.map(make));
  const opinion = ([reader, text]) => node("li", "", node("b", "", reader), `: ${text}`);
  const moment = (time) => (time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "Earlier");
  const change = ([time, reader, text]) => node("li", "", node("small", "", `${moment(time)} · ${reader}: `), text);
  const byThreshold = lines.some((line) => /[≥<] /.test(line.text));
  return [
    ...part("Other readers", others, list("others", opinion)),
    ...part(byThreshold ? "Scores against their thresholds" : "Likeliest classes", lines, list("scores", scoreLine)),
    ...part("About the case", facts, () => node("div", "facts", pairs(facts))),
    history.length && node("details", "history", node("summary", "", "History of the marks"), list("others", change)(history)),
    link && Object.assign(node("a", "", link[0]), { href: link[1], target: "_blank" }),
  ];
}

function nearestOf({ text, tiles, canFind }) {
  const neighbour = ({ differs, ...tile }) => {
    const made = node("figure", differs ? "neighbour differs" : "neighbour", ...tileOf(tile).children);
    made.dataset.id = tile.id;
    return Object.assign(made, { title: [tile.id, tile.words, tile.error].filter(Boolean).join("\n") });
  };
  const find = node("button", "", "Find them");
  find.dataset.action = "find";
  return [
    node("p", "", node("b", "", "Nearest training cases. "), text, " ", canFind && find),
    tiles && node("div", "neighbours", ...tiles.map(neighbour)),
  ];
}

function tileOf({ id, text, words, mark, tags = [], picture, error, warning, isComing }) {
  const flag = (text, className = "") => node("span", `badge ${className}`, text);
  const [, truth, answer] = /^(.*?)( → .*)?$/s.exec(words);
  const tile = node(
    "button",
    "tile",
    picture && Object.assign(new Image(), { src: picture, alt: "" }),
    text && passage("span", text),
    (error || isComing) && node("span", "absent", error ? "No image" : ""),
    node("span", "flags", mark && flag(capitalised(mark)), ...tags.map((tag) => flag(tag, "tag")), warning && flag("Changed?", "warning")),
    node("span", "words", truth, answer && node("b", "", answer)),
    !picture && !text && !isComing && node("small", "caption", id), // Nothing else tells it apart.
  );
  tile.title = [id, words, error, warning].filter(Boolean).join("\n");
  tile.dataset.case = id;
  return tile;
}
