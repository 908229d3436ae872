// Telling the user what happened.

import { $, element } from "./dom.js";

const KEPT_ANNOUNCEMENTS = 5;

/** The server's messages start in lower case and have no full stop. */
export const sentence = (text) =>
  text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/\.?$/, ".");

export function complain(title, error) {
  $("notice").hidden = false;
  $("notice-text").replaceChildren(element("strong", {}, `${title}. `), sentence(error.message));
}

export function dismiss() {
  if ($("notice").contains(document.activeElement)) $("listen").focus();
  $("notice").hidden = true;
}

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

$("notice-close").addEventListener("click", dismiss);
