// Push to talk: the button, and the T key anywhere outside a text field.

import { $ } from "./dom.js";

const button = $("talk");
let listening = false;

const hold = (held) => (button.ariaPressed = String(held && !button.hidden));
const isTyping = (target) => target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])");
const isTalkKey = ({ key }) => key?.toLowerCase() === "t";
const isButtonKey = ({ key, target }) => target === button && [" ", "Enter"].includes(key);

/** Whether the microphone's sound is to be sent. */
export const isTalking = () => !$("push-to-talk").checked || button.ariaPressed === "true";

export function offerTalking(isListening) {
  listening = isListening;
  button.hidden = !(listening && $("push-to-talk").checked);
  if (button.hidden) hold(false);
}

$("push-to-talk").addEventListener("change", () => offerTalking(listening));
button.addEventListener("pointerdown", ({ pointerId }) => {
  button.setPointerCapture(pointerId);
  hold(true);
});
button.addEventListener("lostpointercapture", () => hold(false));
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (isButtonKey(event) || (isTalkKey(event) && !isTyping(event.target))) hold(true);
});
addEventListener("keyup", (event) => (isButtonKey(event) || isTalkKey(event)) && hold(false));
for (const target of [window, button]) target.addEventListener("blur", () => hold(false)); // no key's release would come
