// Requests to the service. A failure is an Error whose message can be shown.

export const root = document.body.dataset.root;
// With this header a refusal brings no redirect and no password box.
export const FROM_SCRIPT = { "X-Requested-With": "dashboard" };
export const NO_ANSWER = "The service does not answer. Check your connection, then try again.";
const ASK_AGAIN_MILLISECONDS = 2000;

export function refusal(status, text) {
  if (status === 401) return new Error("You are signed out, or your token was revoked or has expired. Reload the page and sign in.");
  try {
    return new Error(JSON.parse(text).error.message);
  } catch {
    // A proxy's own error page.
    if (status >= 502 && status <= 504) return new Error(NO_ANSWER);
    return new Error(`The request was refused with status ${status}. Try again, or tell the farm's operator.`);
  }
}

export async function request(method, path, body, signal) {
  const headers = { ...FROM_SCRIPT, "Content-Type": "application/json" };
  const response = await fetch(root + path, { method, headers, signal, body: body && JSON.stringify(body) }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response.status === 204 ? null : response.json();
}

export function openBuild(build) {
  location.assign(`${root}builds/${build.id}${build.reused ? "#reused" : ""}`);
}

export function showProblem(error) {
  const toast = document.querySelector("#problem");
  toast.querySelector("button").onclick = () => (toast.hidden = true);
  showIn(toast, error);
}

// A notice that the service is away goes once it is back.
export async function showIn(notice, error) {
  const text = notice.querySelector("p") ?? notice;
  text.textContent = error.message;
  notice.hidden = false;
  const stillShown = () => !notice.hidden && text.textContent === NO_ANSWER;
  while (stillShown()) {
    await new Promise((resolve) => setTimeout(resolve, ASK_AGAIN_MILLISECONDS));
    const health = await fetch(`${root}healthz`, { cache: "no-store" }).catch(() => null);
    if (health?.ok && stillShown()) notice.hidden = true;
  }
}
