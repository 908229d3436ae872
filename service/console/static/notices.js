// Telling the user what happened, for as long as it is true.

import { $, element } from "./dom.js";

const KEPT_ANNOUNCEMENTS = 5;

const notices = new Map(); // by the error's code: a newer one of the same cause replaces the older

/** The server's messages start in lower case and have no full stop. */
export const sentence = (text) =>
  text.replace(/^[a-z]+[ ,]/, (word) => word[0].toUpperCase() + word.slice(1)).replace(/\.?$/, ".");

export function complain(title, { message, code = title }) {
  withdraw(code);
  const text = element("p", { role: "alert" }, element("strong", {}, `${title}. `), sentence(message));
  const close = element("button", { className: "quiet", onclick: () => withdraw(code) }, "Dismiss");
  notices.set(code, $("notices").appendChild(element("div", { className: "notice" }, text, close)));
}

export function withdraw(...codes) {
  for (const code of codes) {
    if (notices.get(code)?.contains(document.activeElement)) $("listen").focus();
    notices.get(code)?.remove();
    notices.delete(code);
  }
}

export const withdrawAll = () => withdraw(...notices.keys());

export function showWarnings(warnings) {
  $("warnings").replaceChildren(...warnings.map((text) => element("p", {}, element("strong", {}, "Warning. "), text)));
}

/** A line of status beside a form: a string, or an Error. */
export function remark(node, outcome) {
  const failed = outcome instanceof Error;
  node.classList.toggle("failed", failed);
  node.textContent = failed ? sentence(outcome.message) : outcome;
}

export function announce(text) {
  const log = $("announcer");
  log.append(element("p", {}, text));
  if (log.children.length > KEPT_ANNOUNCEMENTS) log.firstChild.remove();
}
