// Buttons that say in their data attributes what they do.

import { openBuild, request, showIn, showProblem } from "./api.js";
import { refresh } from "./live.js";

let acting = false;

export function watchActions() {
  addEventListener("pageshow", () => (acting = false));
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (!button) return;
    if ("close" in button.dataset) button.closest("dialog").close();
    if ("opens" in button.dataset) document.getElementById(button.dataset.opens).showModal();
    if ("copy" in button.dataset) copy(button);
    if ("action" in button.dataset && !acting) act({ ...button.dataset, label: button.textContent });
  });
}

// It takes a copy of the button's data, as a live update may turn Cancel into Retry while the question is open.
async function act(wish, refused = null) {
  const answer = wish.question ? await ask(wish, refused) : {};
  if (!answer) return;
  acting = true;
  document.querySelector("#problem").hidden = true;
  try {
    const reply = await request(...wish.action.split(" "), "asksReason" in wish ? answer : undefined);
    // Until the next page is there, a second click must do nothing.
    if ("opensBuild" in wish) return openBuild(reply);
    refresh();
  } catch (error) {
    if ("asksReason" in wish) act(wish, error);
    else showProblem(error);
  }
  acting = false;
}

// After a refusal it asks again, with what was typed.
function ask(wish, refused) {
  const dialog = document.querySelector("#question");
  const form = dialog.querySelector("form");
  const problem = form.querySelector("[role=alert]");
  const warning = form.querySelector(".warning");
  problem.hidden = true;
  if (refused) showIn(problem, refused);
  else form.reset();
  form.querySelector("h2").textContent = wish.question;
  form.querySelector("p").textContent = wish.detail;
  warning.textContent = wish.warning ?? "";
  warning.hidden = !wish.warning;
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
