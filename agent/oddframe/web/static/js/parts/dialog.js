import { h } from "../dom.js";

const dialog = document.querySelector("#dialog");
const note = document.querySelector("#toast");
let timer;

// A click on the backdrop has the dialog itself as its target, and one on any button ends the question.
dialog.onclick = (event) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const outside =
    event.clientX < left || event.clientX > right || event.clientY < top || event.clientY > bottom;
  if (event.target.closest("button") || (event.target === dialog && outside)) dialog.close();
};

export function openDialog(title, ...body) {
  // Focus begins on the way out, so that a stray Enter changes nothing.
  const close = h("button.quiet", { autofocus: true }, "Close");
  dialog.replaceChildren(h("div", null, h("h2", { id: "dialog-title" }, title), body, close));
  dialog.showModal();
}

export function toast(text) {
  note.textContent = text;
  clearTimeout(timer);
  timer = setTimeout(() => note.replaceChildren(), 6000);
}
