// Building and finding elements. Strings only ever become text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

/** Leaves an unchanged node alone, so that selections and screen readers are not disturbed. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Whether the user chose the dialog's `yes` button. */
export function confirmed(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Asks before something that cannot be undone. */
export function agreed(action, subject, reason) {
  $("ask-action").textContent = action;
  $("ask-yes").textContent = action.split(" ")[0];
  $("ask-subject").textContent = subject;
  $("ask-reason").textContent = reason;
  return confirmed($("ask-dialog"));
}

/** For a button whose meaning changes when it is pressed: a double click's second half must not undo its first. */
export function onPress(button, act) {
  button.addEventListener("click", (event) => (event.detail > 1 ? event.preventDefault() : act?.()));
}

/** Calls back with the chosen files, even when they are the same as last time. */
export function onFiles(input, take) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) take(files);
  });
}
