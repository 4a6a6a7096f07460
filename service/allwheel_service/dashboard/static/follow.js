// The forms that follow a package by name, and that change a follow's options.

import { request, root, showProblem } from "./api.js";
import { refresh } from "./live.js";
import { changedOptions } from "./options.js";

document.querySelector("#follow")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const button = form.querySelector("button");
  const [, name, versions] = form.elements.project.value.trim().match(/^(.?[^\s<>=!~]*)(.*)$/);
  document.querySelector("#problem").hidden = button.disabled = true;
  try {
    // Within an address, a slash or a dot would lead to another route.
    if (!/^[a-z\d][\w.-]*$/i.test(name)) throw new Error(`"${name}" is not a package's name. Write it like hnswlib or hnswlib==0.8.0.`);
    await request("PUT", `api/v1/follows/${encodeURIComponent(name)}?also=${encodeURIComponent(versions)}`);
    form.reset();
    refresh();
  } catch (error) {
    showProblem(error);
  }
  button.disabled = false;
});

document.querySelector("#follow-options")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  try {
    await request("PATCH", `api/v1/follows/${form.dataset.name}`, { options: changedOptions(form) });
    location.assign(`${root}follows`);
  } catch (error) {
    showProblem(error);
  }
});
