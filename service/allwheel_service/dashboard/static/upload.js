// The dialog that starts a new build, or sends one again. A file may be dropped anywhere on the page.

import { FROM_SCRIPT, NO_ANSWER, openBuild, refusal, request, root, showIn } from "./api.js";
import { changedOptions } from "./options.js";

export function watchUpload(dialog) {
  const form = dialog.querySelector("form");
  const input = form.elements.source;
  const name = form.elements.requirement;
  const { retryOf } = dialog.dataset;
  const zone = form.querySelector(".drop");
  const problem = form.querySelector("[role=alert]");
  const progress = form.querySelector(".progress");
  const start = form.querySelector("[type=submit]");
  const invitation = zone.querySelector("strong").textContent;
  let attempt = null;

  function showFile() {
    const [file] = input.files;
    problem.hidden = true;
    zone.querySelector("strong").textContent = file?.name ?? invitation;
    zone.querySelector("span").textContent = file ? size(file.size) : "or click to choose one";
    if (!file) return;
    if (name) name.value = "";
    start.focus();
  }

  function forgetFile() {
    input.value = "";
    showFile();
  }

  function showProgress(sent, total) {
    progress.querySelector("progress").value = sent / total;
    progress.querySelector("span").textContent =
      sent < total ? `${size(sent)} of ${size(total)}` : "Sent. The farm is reading the project…";
  }

  // After Back, a browser restores some fields and not others, and a file would go off without its options.
  addEventListener("pageshow", () => {
    form.reset();
    forgetFile();
    start.disabled = false;
    progress.hidden = true;
  });
  // Otherwise, choosing the same file again would keep it as it was before.
  input.onclick = forgetFile;
  name?.addEventListener("input", forgetFile);
  input.onchange = showFile;
  // The service starts no build for a request that was given up.
  dialog.onclose = () => attempt?.abort();

  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (!dialog.open) dialog.showModal();
    zone.classList.add("over");
  });
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("drop", (event) => {
    const { files, items } = event.dataTransfer;
    if (!files.length) return;
    event.preventDefault();
    zone.classList.remove("over");
    if (start.disabled) return;
    if (files.length > 1 || items[0].webkitGetAsEntry()?.isDirectory) {
      showIn(problem, new Error("Drop one .tar.gz or .zip. To send a folder, pack it, or use 'allwheel submit'."));
      return;
    }
    input.files = files;
    showFile();
  });

  async function sendFile(file, options, signal) {
    showProgress(0, file.size || 1);
    progress.hidden = false;
    // If the service refuses an upload midway, a browser reports only a broken connection.
    await request("GET", `api/v1/upload-check?size=${file.size}`, undefined, signal);
    const body = new FormData();
    body.append("options", JSON.stringify(options));
    if (retryOf) body.append("retry_of", retryOf);
    body.append("source", file);
    try {
      return await send(body, showProgress, signal);
    } catch (error) {
      if (await isReadable(file)) throw error;
      forgetFile();
      throw new Error(`${file.name} has changed since it was chosen. Choose it again.`);
    }
  }

  function startBuild(options, signal) {
    const [file] = input.files;
    if (file) return sendFile(file, options, signal);
    if (retryOf) return request("POST", `api/v1/builds/${retryOf}/resubmit`, { options }, signal);
    const requirement = name.value.trim();
    if (requirement) return request("POST", "api/v1/builds/by-name", { requirement, options }, signal);
    throw new Error(name.disabled ? "Choose a file." : "Choose a file, or give a package's name.");
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    problem.hidden = start.disabled = true;
    const { signal } = (attempt = new AbortController());
    try {
      const options = changedOptions(form);
      const build = await startBuild(options, signal);
      if (form.elements.keep?.checked) await changeFollow(form.elements.keep.dataset, options, build);
      return openBuild(build);
    } catch (error) {
      if (!signal.aborted) showIn(problem, error);
    }
    start.disabled = false;
    progress.hidden = true;
  };
}

async function changeFollow({ follow, except }, changes, build) {
  const lasting = Object.entries(changes).filter(([key]) => !except.split(" ").includes(key));
  if (!lasting.length) return;
  await request("PATCH", `api/v1/follows/${follow}`, { options: Object.fromEntries(lasting) }).catch((error) => {
    throw new Error(`Build ${build.id} has started, but the follow was not changed. ${error.message}`);
  });
}

// fetch() cannot tell how much it has sent.
function send(body, showProgress, signal) {
  const upload = new XMLHttpRequest();
  signal.throwIfAborted();
  signal.onabort = () => upload.abort();
  return new Promise((resolve, reject) => {
    upload.upload.onprogress = ({ loaded, total }) => showProgress(loaded, total);
    upload.onabort = upload.onerror = () => reject(new Error(NO_ANSWER));
    upload.onload = () => {
      if (upload.status === 202) resolve(JSON.parse(upload.responseText));
      else reject(refusal(upload.status, upload.responseText));
    };
    upload.open("POST", `${root}api/v1/builds`);
    for (const header of Object.entries(FROM_SCRIPT)) upload.setRequestHeader(...header);
    upload.send(body);
  });
}

// A browser keeps a chosen file's size and time, and refuses to read it once they differ.
function isReadable(file) {
  return (file.size ? file.slice(0, 1) : file).arrayBuffer().then(() => true, () => false);
}

function size(bytes) {
  if (!bytes) return "This file is empty";
  if (bytes < 1000) return `${bytes} bytes`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
