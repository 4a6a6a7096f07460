// The page's one stream: new HTML for #live, and lines for the log.

import { showTimes } from "./times.js";

const RECONNECT_MILLISECONDS = 3000;

let log = null;
let source = null;
let ended = false;
let timer = 0;

export function keepLive(itsLog) {
  log = itsLog;
  // Over HTTP/1.1 a browser has six connections to a host for all its tabs, so a hidden tab gives its one back.
  document.addEventListener("visibilitychange", () => ended || refresh());
  refresh();
}

// Opens the stream anew. It begins with the page as it is now.
export function refresh() {
  clearTimeout(timer);
  source?.close();
  ended = false;
  if (document.hidden) return;

  const live = document.querySelector("#live");
  const notice = document.querySelector("#connection");
  const address = new URL(live.dataset.stream ?? location.href, location.href);
  if (log) address.searchParams.set("line", log.last);
  source = new EventSource(address);
  source.onopen = () => (notice.hidden = true);
  source.addEventListener("page", ({ data }) => {
    const template = document.createElement("template");
    template.innerHTML = JSON.parse(data);
    matchChildren(live, template.content);
    showTimes();
  });
  source.addEventListener("log", ({ data }) => log.append(JSON.parse(data)));
  source.addEventListener("end", () => {
    ended = true;
    source.close();
    log?.end();
  });
  source.onerror = () => {
    notice.hidden = false;
    // The browser resumes by itself after a dropped connection, but not after a refusal, such as a proxy's 502.
    if (source.readyState === EventSource.CLOSED) timer = setTimeout(recover, RECONNECT_MILLISECONDS);
  };
}

async function recover() {
  const page = await fetch(location.href, { redirect: "manual" }).catch(() => null);
  const mustSignIn = page?.type === "opaqueredirect";
  if (mustSignIn) location.reload();
  else refresh();
}

// Changes only what differs, so that the focus, a selection and open details stay as they are.
function matchChildren(parent, wanted) {
  const byId = new Map([...parent.children].map((child) => [child.id, child]));
  let next = parent.firstChild;
  for (const model of [...wanted.childNodes]) {
    const fits = next && !next.id && next.nodeName === model.nodeName;
    const node = model.id ? byId.get(model.id) : fits && next;
    if (!node || node.parentNode !== parent) {
      parent.insertBefore(model, next);
      continue;
    }
    removeBetween(next, node);
    next = node.nextSibling;
    if (!node.isEqualNode(model)) matchNode(node, model);
  }
  removeBetween(next, null);
}

function removeBetween(node, end) {
  while (node !== end) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}

function matchNode(node, model) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  matchChildren(node, model);
}
