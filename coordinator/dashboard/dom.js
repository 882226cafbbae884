// Redraws in place, so that focus, selection and scrolling outlive a refresh. Text is only ever set as text.

/** @type {WeakMap<Node, Sketch>} */
const drawn = new WeakMap();

/**
 * `key` ties an element to one thing, so that focus never passes to another that has taken its place.
 * @param {string} selector A tag and its classes, as in "div.card".
 * @param {Sketch["attributes"]} attributes
 * @param {Content[]} content
 * @returns {Sketch}
 */
export function h(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  const allClasses = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return { tag, attributes: { ...attributes, class: allClasses }, children: flatten(content) };
}

/** @param {Content} content @returns {Sketch["children"]} */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  if (typeof content === "number") return [String(content)];
  return content ? [content] : [];
}

/** @param {Sketch | string | undefined} sketch */
function identity(sketch) {
  return typeof sketch === "object" ? `${sketch.tag} ${sketch.attributes.key ?? ""}` : "text";
}

/** @param {Element} parent @param {Content} content */
export function draw(parent, content) {
  const spare = Map.groupBy([...parent.childNodes], (node) => identity(drawn.get(node)));
  const nodes = flatten(content).map((sketch) => update(spare.get(identity(sketch))?.shift(), sketch));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {ChildNode | undefined} node @param {Sketch | string} sketch @returns {ChildNode} */
function update(node, sketch) {
  if (typeof sketch === "string") {
    if (node && node.nodeValue !== sketch) node.nodeValue = sketch;
    return node ?? document.createTextNode(sketch);
  }
  const element = node instanceof HTMLElement ? node : document.createElement(sketch.tag);
  const before = drawn.get(element)?.attributes ?? {};
  // First, since a select's value must be among its options.
  draw(element, sketch.children);
  for (const name of Object.keys({ ...before, ...sketch.attributes })) {
    const value = sketch.attributes[name];
    // The reader changes these two.
    const present = name === "checked" || name === "value" ? Reflect.get(element, name) : before[name];
    if (name !== "key" && (value !== present || !(name in before))) set(element, name, value);
  }
  drawn.set(element, sketch);
  return element;
}

/** @param {HTMLElement} element @param {string} name @param {Sketch["attributes"][string]} value */
function set(element, name, value) {
  if (name.startsWith("on") || name === "checked" || name === "value") Reflect.set(element, name, value ?? null);
  // The content security policy forbids the attribute.
  else if (name === "style") element.style.cssText = String(value ?? "");
  else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : String(value));
}

/**
 * @template {HTMLElement} T
 * @param {string} id @param {new () => T} type @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new Error(`the page has no ${type.name} #${id}`);
}
