// The form that follows a package by name.

import { request, showProblem } from "./api.js";
import { refresh } from "./live.js";

document.querySelector("#follow")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const button = form.querySelector("button");
  const [, name, versions] = form.elements.project.value.trim().match(/^(.?[^\s<>=!~]*)(.*)$/);
  document.querySelector("#problem").hidden = button.disabled = true;
  try {
    await request("PUT", `api/v1/follows/${encodeURIComponent(name)}?also=${encodeURIComponent(versions)}`);
    form.reset();
    refresh();
  } catch (error) {
    showProblem(error);
  }
  button.disabled = false;
});
