// What the editor's parts share. A node is known by its path, and `[]` is the top.

const FEW_CLASSES = 30;
const keyOf = (path) => JSON.stringify(path);
const within = (inner, outer) => outer.every((name, level) => inner[level] === name);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function element(tag, className, text) {
  const made = document.createElement(tag);
  made.className = className;
  if (text !== undefined) made.textContent = text;
  return made;
}

function shape(tag, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (text !== undefined) made.textContent = text;
  return made;
}

// A name may break after an underscore.
function nameOf(node) {
  const name = element("span", "name");
  name.append(...node.name.split(/(?<=_)/).flatMap((part) => [part, document.createElement("wbr")]));
  return name;
}
