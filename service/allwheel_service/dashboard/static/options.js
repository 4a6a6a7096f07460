// The fields of build options, and the dialog that sends a build again with some of them changed.

import { openBuild, request, showIn } from "./api.js";

const READ = {
  text: (text) => text,
  switch: (text) => text === "true",
  list: (text) => text.split("\n").map((line) => line.trim()),
};

// Those that differ from what the page came with. An emptied one is null.
export function changedOptions(form) {
  const changed = [...form.querySelectorAll("[data-shape]")].filter((field) => field.value.trim() !== initial(field));
  const valueOf = (field) => (field.value.trim() ? READ[field.dataset.shape](field.value.trim()) : null);
  return Object.fromEntries(changed.map((field) => [field.name, valueOf(field)]));
}

function initial(field) {
  return (field.defaultValue ?? field.querySelector("[selected]")?.value ?? "").trim();
}

export function watchResubmit(dialog) {
  const form = dialog.querySelector("form");
  const problem = form.querySelector("[role=alert]");
  const send = form.querySelector("[type=submit]");
  addEventListener("pageshow", () => (send.disabled = false));
  form.onsubmit = async (event) => {
    event.preventDefault();
    problem.hidden = send.disabled = true;
    try {
      openBuild(await request("POST", dialog.dataset.path, { options: changedOptions(form) }));
    } catch (error) {
      showIn(problem, error);
      send.disabled = false;
    }
  };
}
