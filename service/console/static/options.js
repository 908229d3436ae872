// The form that says what to listen for. It is remembered, and nothing in it takes effect until the user asks.

import { json } from "./api.js";
import { $, element } from "./dom.js";
import { count } from "./marks.js";
import { forGood, forThisTab } from "./memory.js";
import { remark } from "./notices.js";
import { problem } from "./problem.js";

const EXAMPLES = 5;
const NOT_A_LIST = /#JSGF|>\s*=|\||\S *\t[\t ]*\S/;
const COMMA = /(?<!\d),|,(?!\d{3}\b)/; // but not that of 1,200

const form = $("options");
const fields = [...form.elements].filter((field) => field.matches("input, select, textarea"));
const stateOf = (field) => (["checkbox", "radio"].includes(field.type) ? "checked" : "value");
const remembered = JSON.parse(forThisTab.stentorOptions ?? forGood.stentorOptions ?? "{}");
const listOf = (id, between) =>
  $(id)
    .value.split(between)
    .map((item) => item.trim())
    .filter(Boolean);
const isOn = (id) => $(id).checked && !$(id).disabled;
let commands = [];

function pronunciations() {
  const entries = new Map();
  for (const line of listOf("pronunciations", "\n")) {
    const [, word, phones] = line.match(/^(.+?)\s*[:=]\s*(.+)$/) ?? line.match(/^(\S+)\s+(.+)$/) ?? [];
    if (!word) throw problem("bad_options", `the pronunciation of “${line}” has no phones: write it as nav: N AE V`);
    entries.set(word, [...(entries.get(word) ?? []), phones]);
  }
  return entries.size && { pronunciations: Object.fromEntries(entries) };
}

/** `option_set` is always named, so that `configure` keeps nothing from before. Empty fields leave a set's own. */
export function readOptions() {
  if (!fields.every((field) => field.validity.valid))
    throw problem("bad_options", "an alert needs a level of 35 to 100% and a time of 0.1 to 600 seconds");
  const kind = form.elements.kind.value;
  if (kind === "phrases" && NOT_A_LIST.test($("phrases").value))
    throw problem("bad_options", "the phrases look like a grammar or a table: write one a line, or choose Grammar");
  const filled = (name, between) => listOf(name, between).length && { [name]: listOf(name, between) };
  return {
    option_set: kind === "stored" ? $("stored").value : null,
    model: $("model").value || null,
    ...(kind === "phrases" && filled("phrases", "\n")),
    ...(kind === "grammar" && $("grammar").value.trim() && { grammar: $("grammar").value }),
    ...filled("keywords", COMMA),
    ...filled("wake", COMMA),
    ...pronunciations(),
    ...(isOn("transcribe") && { transcribe: true }),
    ...(isOn("diarize") && { diarize: true }),
    ...((kind !== "stored" || $("tracks").value !== "auto") && { tracks: $("tracks").value }),
    alert: { threshold: $("threshold").valueAsNumber / 100, seconds: $("seconds").valueAsNumber },
  };
}

/** The choice stays, or comes back from before the reload, if it is still offered. */
export function offer(select, names, otherwise) {
  const chosen = [select.value, remembered[select.id], otherwise].find((name) => names.includes(name));
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

export async function loadOptionSets() {
  const names = (await json("v1/option-sets")).option_sets.map(({ name }) => name);
  // A chosen set that was deleted stays, to be refused by name: no other may silently take its place.
  const chosen = $("stored").value || remembered.stored;
  if (form.elements.kind.value === "stored" && chosen && !names.includes(chosen)) names.push(chosen);
  offer($("stored"), names);
  $("stored-choice").hidden = !names.length;
}

export function suit(model) {
  commands = model.commands;
  for (const [id, can] of Object.entries({ transcribe: model.transcribes, diarize: model.diarizes })) {
    $(id).disabled = !can;
    $(id).parentNode.title = can ? "" : `The model ${model.name} cannot do this`;
  }
  showForm();
}

/** A string, or an Error: then the grammar's line or the field that it names is pointed out. */
export function reportOptions(outcome) {
  remark($("options-status"), outcome);
  const [, number, word] = outcome.message?.match(/^line (\d+)|'(.+?)'/) ?? [];
  const holdsWord = (text) => text.split(/[^\p{L}\p{N}']+/u).includes(word);
  const line = $("lines").children[word ? $("grammar").value.split("\n").findIndex(holdsWord) : number - 1];
  $("lines").querySelector("mark")?.replaceWith($("lines").querySelector("mark").textContent);
  line?.replaceChildren(element("mark", {}, line.textContent));
  if (line) $("grammar").scrollTop = line.offsetTop - $("grammar").clientHeight / 2;
  if (/pronunciation|an alert needs/i.test(outcome.message)) $("more").open = true;
}

function showForm() {
  const kind = form.elements.kind.value;
  for (const each of ["phrases", "grammar", "stored"]) $(`${each}-field`).hidden = kind !== each;

  const [phrases, onlyKeywords] = [listOf("phrases", "\n"), listOf("keywords", COMMA).length > 0];
  const examples = commands.slice(0, EXAMPLES);
  const more = commands.length > EXAMPLES ? [`and ${commands.length - EXAMPLES} more`] : [];
  $("phrases").placeholder = onlyKeywords ? "" : [...examples, ...more].join("\n");
  $("grammar").placeholder =
    `#JSGF V1.0;\ngrammar orders;\npublic <order> =\n  (${examples.slice(0, 3).join(" | ")})+;`;
  const ifEmpty = onlyKeywords
    ? "only the keywords are spotted, and no commands"
    : "the model’s own commands are heard";
  const commas = phrases.some((phrase) => COMMA.test(phrase)) ? ", commas and all" : "";
  $("phrases-hint").textContent = phrases.length
    ? `One a line: ${count(phrases.length, "phrase")}${commas}.`
    : `One a line. While it is empty, ${ifEmpty}.`;

  const [numbers, lines] = [$("lines"), $("grammar").value.split("\n").length];
  while (numbers.childElementCount > lines) numbers.lastChild.remove();
  for (let line = numbers.childElementCount + 1; line <= lines; line++)
    numbers.append(element("div", {}, String(line)));
}

export function onOptions({ edited, asked }) {
  form.addEventListener("input", edited);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    asked(event.submitter === $("apply-all"));
  });
}

for (const field of fields) if (field.id in remembered) field[stateOf(field)] = remembered[field.id];
addEventListener("input", ({ target }) => {
  if (target.form !== form) return;
  showForm();
  for (const field of fields) if (field.length !== 0) remembered[field.id] = field[stateOf(field)]; // not an empty list
  forThisTab.stentorOptions = forGood.stentorOptions = JSON.stringify(remembered);
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
$("grammar").addEventListener("scroll", () => ($("lines").scrollTop = $("grammar").scrollTop));
showForm();
