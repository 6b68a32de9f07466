// A firewall's rules, as rows of controls.
import { isObject } from "./spec.js";
import { button, field, row, select } from "./widgets.js";

const MOST_ROWS = 50;
const CHOICES = { action: ["allow", "deny"], direction: ["forward", "reverse"] };
const TITLES = {
  action: "Action",
  proto: "Protocol",
  src: "Source",
  src_port: "Source port",
  dst: "Destination",
  dst_port: "Destination port",
  direction: "Direction",
};

// Longer lists are easier to edit as JSON.
export const fitsRows = (rules) => Array.isArray(rules) && rules.length <= MOST_ROWS && rules.every(isObject);

export function ruleList(changed) {
  let rules = [];
  const list = element("ol", { className: "rules" });
  const edit = (work) => () => {
    work();
    draw();
    (list.lastChild?.querySelector("select") ?? add).focus();
    changed();
  };
  const add = button(
    "Add a rule",
    edit(() => rules.push({ action: "allow" })),
  );

  function control(rule, key) {
    const choices = CHOICES[key]?.map((word) => [word, word]);
    const node = choices ? select(choices) : element("input", { placeholder: "any", spellcheck: false });
    if (key in rule) node.value = rule[key];
    node.oninput = () => (node.value.trim() ? (rule[key] = node.value.trim()) : delete rule[key]);
    return field(TITLES[key], node);
  }

  function draw() {
    const item = (rule, n) => {
      const earlier = button(
        "↑",
        edit(() => rules.splice(n - 1, 2, rule, rules[n - 1])),
        { ariaLabel: `Move rule ${n + 1} up`, disabled: n === 0 },
      );
      const remove = button(
        "×",
        edit(() => rules.splice(n, 1)),
        { ariaLabel: `Remove rule ${n + 1}` },
      );
      return element(
        "li",
        { ariaLabel: `Rule ${n + 1}` },
        Object.keys(TITLES).map((key) => control(rule, key)),
        row(earlier, remove),
      );
    };
    list.replaceChildren(...rules.map(item));
  }

  return {
    node: element("div", { className: "whole" }, list, add),
    get: () => structuredClone(rules),
    set(value) {
      rules = structuredClone(value);
      draw();
    },
  };
}
