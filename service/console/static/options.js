// The form that says what to listen for.

import { json } from "./api.js";
import { $ } from "./dom.js";
import { remark } from "./notices.js";

const TYPING_PAUSE = 800; // milliseconds
const EXAMPLES = 5;
const NOT_A_LIST = /#JSGF|>\s*=|\||\S *\t[\t ]*\S/;

const form = $("options");
const listOf = (text) =>
  text
    .split(/[\n,]/)
    .map((item) => item.trim())
    .filter(Boolean);
const isValid = () => [...form.elements].every((field) => field.validity.valid);

/** `option_set` is always named, so that `configure` keeps nothing from before. */
export function readOptions() {
  if (!isValid()) throw new Error("an alert needs a level of 35 to 100% and a time of 0.1 to 600 seconds");
  const kind = form.elements.kind.value;
  if (kind === "phrases" && NOT_A_LIST.test($("phrases").value))
    throw new Error("the phrases look like a grammar or a table: write one a line, or choose Grammar");
  const filled = (name) => listOf($(name).value).length && { [name]: listOf($(name).value) };
  return {
    option_set: kind === "stored" ? $("stored").value : null,
    ...(kind === "phrases" && filled("phrases")),
    ...(kind === "grammar" && $("grammar").value.trim() && { grammar: $("grammar").value }),
    ...filled("keywords"),
    ...filled("wake"),
    alert: { threshold: $("threshold").valueAsNumber / 100, seconds: $("seconds").valueAsNumber },
  };
}

export async function loadOptionSets() {
  const chosen = $("stored").value;
  const names = (await json("v1/option-sets")).option_sets.map(({ name }) => name);
  // A chosen set that was deleted stays, to be refused by name: no other may silently take its place.
  if (form.elements.kind.value === "stored" && chosen && !names.includes(chosen)) names.push(chosen);
  $("stored").replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  $("stored-choice").hidden = !names.length;
}

export function suggest(commands) {
  const examples = commands.slice(0, EXAMPLES);
  const more = commands.length - examples.length;
  $("phrases").placeholder = [...examples, ...(more ? [`and ${more} more`] : [])].join("\n");
  $("grammar").placeholder =
    `#JSGF V1.0;\ngrammar orders;\npublic <order> =\n  (${examples.slice(0, 3).join(" | ")})+;`;
}

export const reportOptions = (outcome) => remark($("options-status"), outcome);

/** `apply(asked)` is called when the user asks, and also, with false, after each pause in typing. */
export function onOptions(apply) {
  let timer;
  form.addEventListener("input", () => {
    showKind();
    reportOptions("");
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE, false);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    clearTimeout(timer);
    apply(true);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
}

function showKind() {
  for (const kind of ["phrases", "grammar", "stored"]) $(`${kind}-field`).hidden = form.elements.kind.value !== kind;
}

showKind(); // a reload may have restored the form
