import { button } from "./actions.js";
import * as api from "./api.js";
import { may } from "./caller.js";
import { h } from "./dom.js";
import { bytes, fromNow } from "./format.js";
import { lane, laneLegend } from "./lanes.js";
import { badge, card, empty, facts, meter, row, table } from "./parts.js";

/** @type {Page} */
export async function nodesPage() {
  const [{ version, now_ms }, known, turns] = await Promise.all([api.overview(), api.nodesWithGone(), api.turns()]);
  const nodes = known.filter((node) => node.state !== "gone");
  const group = (/** @type {string} */ role, /** @type {string} */ title) => {
    const own = nodes.filter((node) => node.role === role).map((node) => nodeCard(node, version, turns));
    const none = h(
      "div.card",
      {},
      empty("None is running. Start one with ", h("code", {}, `proofyard ${role}-node`), "."),
    );
    return [
      h(
        "div.heading",
        {},
        h("h1", {}, title, h("span.muted", {}, ` ${own.length}`)),
        role === "gpu" && own.length > 0 && laneLegend(),
      ),
      own.length > 0 ? h("div", { class: role === "gpu" ? "stack" : "shelf" }, own) : none,
    ];
  };
  return () => [lostNodes(known, now_ms), group("gpu", "GPU nodes"), group("synth", "Synth nodes")];
}

/** Nothing, if none of them is gone. @param {ClusterNode[]} nodes @param {number} now */
export function lostNodes(nodes, now) {
  const entry = (/** @type {ClusterNode} */ { name, role, devices, last_seen_ms }) => {
    const forget = () => api.orderNode(name, "forget").then(() => `${name} is forgotten.`);
    const had = role === "gpu" ? devices.map((device) => device.name).join("; ") : "Synthesis";
    const cells = [
      name,
      fromNow(last_seen_ms, now),
      had,
      may.administer() && h("span", { key: name }, button("Forget", forget)),
    ];
    return row(cells);
  };
  const gone = nodes.filter((node) => node.state === "gone");
  const advice = h("span.muted", {}, "Their work went to the others. Restart them, or forget them");
  return (
    gone.length > 0 && card("Nodes lost", advice, table(["Node", "Last seen", "It had", ""], gone.map(entry), "lost"))
  );
}

/** @param {number} used @param {number} total */
const memory = (used, total) => [`${bytes(used)} of ${bytes(total)}`, meter(used / total)];

/** @param {ClusterNode} node @param {string} ownVersion The coordinator's. @param {Turns[]} turns */
function nodeCard(node, ownVersion, turns) {
  const { name, version, state, role, circuits, problems, advice } = node;
  const order = state === "working" ? "drain" : "resume";
  const told = order === "drain" ? `${name} will finish what it holds, and take no more.` : `${name} takes work again.`;
  /** @type {[string, Content][]} */
  const known = [
    [
      "Version",
      version === ownVersion ? version : h("span.warning", {}, `${version}; the coordinator has ${ownVersion}`),
    ],
    ["Partitions held", node.partitions],
    ["Host memory", node.memory && memory(node.memory, node.host_memory)],
  ];
  if (role === "gpu") known.push(["Can prove", circuits.join(", ") || "nothing"]);
  const sketch = card(
    [name, " ", badge(state), problems.map((problem) => h("p.note.error", {}, problem))],
    may.administer() &&
      button(order === "drain" ? "Drain" : "Resume", () => api.orderNode(name, order).then(() => told)),
    facts(known),
    advice.map((line) => h("p.note", {}, line)),
    node.devices.map((device) => [lane(node, device, turns), deviceFacts(device)]),
  );
  return h("div.node", { key: name }, sketch);
}

/** @param {Device} device */
function deviceFacts({ loaded, total_memory, free_memory }) {
  const chips = loaded.map((copy) => {
    const notes = [bytes(copy.bytes), copy.derived && "derived", copy.streamed && "streamed"].filter(Boolean);
    return h("span.chip", {}, copy.circuit, h("span.muted", {}, ` ${notes.join(", ")}`));
  });
  return facts([
    ["Loaded circuits", chips.length > 0 ? chips : "none"],
    ["Device memory", total_memory > 0 ? memory(total_memory - free_memory, total_memory) : "the host's"],
  ]);
}
