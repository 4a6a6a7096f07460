// Signing out reaches this browser's other tabs, whose streams would otherwise go on.

import { request, root, showProblem } from "./api.js";

export function watchAccount() {
  const tabs = new BroadcastChannel(new URL(root, location.href).href);
  tabs.onmessage = () => location.reload();
  document.querySelector("form.account")?.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      await request("POST", "sign-out");
    } catch (error) {
      return showProblem(error);
    }
    tabs.postMessage("signed out");
    location.assign(root);
  });
}
