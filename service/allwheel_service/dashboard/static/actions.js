// Buttons that say in their data attributes what they do.

import { request, root, showProblem } from "./api.js";
import { refresh } from "./live.js";

let acting = false;

export function watchActions() {
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (!button) return;
    if ("close" in button.dataset) button.closest("dialog").close();
    if ("copy" in button.dataset) copy(button);
    if ("action" in button.dataset && !acting) act({ ...button.dataset, label: button.textContent });
  });
}

// It takes a copy of the button's data, as a live update may turn Cancel into Retry while the question is open.
async function act(wish) {
  const answer = wish.question ? await ask(wish) : {};
  if (!answer) return;
  acting = true;
  document.querySelector("#problem").hidden = true;
  try {
    const reply = await request(...wish.action.split(" "), "asksReason" in wish ? answer : undefined);
    if ("opensBuild" in wish) location.assign(`${root}builds/${reply.id}`);
    else refresh();
  } catch (error) {
    showProblem(error);
  }
  acting = false;
}

function ask(wish) {
  const dialog = document.querySelector("#question");
  const form = dialog.querySelector("form");
  form.reset();
  form.querySelector("h2").textContent = wish.question;
  form.querySelector("p").textContent = wish.detail;
  form.querySelector("label").hidden = !("asksReason" in wish);
  form.querySelector("[value=yes]").textContent = wish.label;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes" && { reason: form.reason.value.trim() });
  });
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // On plain HTTP there is no navigator.clipboard.
    getSelection().selectAllChildren(code);
    if (!document.execCommand("copy")) return;
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}
