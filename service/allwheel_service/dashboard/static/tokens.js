// The form that makes a token, and the one showing of its secret.

import { request, showIn } from "./api.js";
import { refresh } from "./live.js";

const dialog = document.querySelector("#new-token");
const form = dialog.querySelector("form");
const secret = document.querySelector("#secret");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("[type=submit]");
  const problem = form.querySelector("[role=alert]");
  const fields = Object.fromEntries(new FormData(form));
  problem.hidden = button.disabled = true;
  try {
    const token = await request("POST", "api/v1/tokens", {
      name: fields.label.trim(),
      role: fields.role,
      projects: fields.projects.split(/[\s,]+/).filter(Boolean),
      new_projects: Boolean(fields.new_projects),
      expires_in_days: fields.days ? Number(fields.days) : null,
    });
    secret.querySelector("code").textContent = token.secret;
    secret.hidden = false;
    form.reset();
    dialog.close();
    secret.querySelector("button").focus();
    refresh();
  } catch (error) {
    showIn(problem, error);
  }
  button.disabled = false;
});

// The Back button must not bring the secret back.
addEventListener("pagehide", () => {
  secret.hidden = true;
  secret.querySelector("code").textContent = "";
});
