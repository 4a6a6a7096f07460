// Requests to the service. A failure is an Error whose message can be shown.

export const root = document.body.dataset.root;
// With this header a refusal brings no redirect and no password box.
export const FROM_SCRIPT = { "X-Requested-With": "dashboard" };
export const NO_ANSWER = "The service does not answer. Check your connection, then try again.";

export function refusal(status, text) {
  if (status === 401) return new Error("You are signed out, or your token was revoked. Reload the page and sign in.");
  try {
    return new Error(JSON.parse(text).error.message);
  } catch {
    // A proxy's own error page.
    return new Error(`The request was refused with status ${status}. Try again, or tell the farm's operator.`);
  }
}

export async function request(method, path, body) {
  const headers = { ...FROM_SCRIPT, "Content-Type": "application/json" };
  const response = await fetch(root + path, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response.status === 204 ? null : response.json();
}

export function showProblem(error) {
  const toast = document.querySelector("#problem");
  toast.querySelector("p").textContent = error.message;
  toast.querySelector("button").onclick = () => (toast.hidden = true);
  toast.hidden = false;
}
