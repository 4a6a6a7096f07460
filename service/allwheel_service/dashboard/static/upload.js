// The "New build" dialog. A file may be dropped anywhere on the page.

import { FROM_SCRIPT, NO_ANSWER, refusal, request, root } from "./api.js";

export function watchUpload(dialog) {
  const form = dialog.querySelector("form");
  const input = form.elements.source;
  const zone = form.querySelector(".drop");
  const problem = form.querySelector("[role=alert]");
  const progress = form.querySelector(".progress");
  const start = form.querySelector("[type=submit]");
  let upload = null;

  function showProblem(message) {
    problem.textContent = message;
    problem.hidden = !message;
  }

  function showFile() {
    const [file] = input.files;
    showProblem("");
    zone.querySelector("strong").textContent = file?.name ?? "Drop a .tar.gz or .zip here";
    zone.querySelector("span").textContent = file ? size(file.size) : "or click to choose one";
    if (file) start.focus();
  }

  function showProgress(sent, total) {
    progress.querySelector("progress").value = sent / total;
    progress.querySelector("span").textContent =
      sent < total ? `${size(sent)} of ${size(total)}` : "Sent. The farm is reading the project…";
  }

  document.querySelector("[data-open-upload]").onclick = () => dialog.showModal();
  input.onchange = showFile;
  dialog.onclose = () => upload?.abort();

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
      showProblem("Drop one .tar.gz or .zip. To send a folder, pack it first, or use 'allwheel submit'.");
      return;
    }
    input.files = files;
    showFile();
  });

  form.onsubmit = async (event) => {
    event.preventDefault();
    const [file] = input.files;
    showProblem("");
    showProgress(0, file.size || 1);
    start.disabled = true;
    progress.hidden = false;
    try {
      // If the service refuses an upload midway, a browser reports only a broken connection.
      await request("GET", `api/v1/upload-check?size=${file.size}`);
      upload = new XMLHttpRequest();
      const build = dialog.open && (await send(upload, file, optionsOf(form), showProgress));
      if (build) location.assign(`${root}builds/${build.id}`);
    } catch (error) {
      showProblem(error.message);
    }
    start.disabled = false;
    progress.hidden = true;
  };
}

// fetch() cannot tell how much it has sent. The result is null if the upload was stopped.
function send(upload, file, options, showProgress) {
  const body = new FormData();
  body.append("options", JSON.stringify(options));
  body.append("source", file);
  return new Promise((resolve, reject) => {
    upload.upload.onprogress = ({ loaded, total }) => showProgress(loaded, total);
    upload.onabort = () => resolve(null);
    upload.onerror = () => reject(new Error(NO_ANSWER));
    upload.onload = () => {
      if (upload.status === 202) resolve(JSON.parse(upload.responseText));
      else reject(refusal(upload.status, upload.responseText));
    };
    upload.open("POST", `${root}api/v1/builds`);
    for (const header of Object.entries(FROM_SCRIPT)) upload.setRequestHeader(...header);
    upload.send(body);
  });
}

function optionsOf(form) {
  const read = {
    text: (text) => text,
    switch: (text) => text === "true",
    list: (text) => text.split("\n").map((line) => line.trim()),
  };
  const given = [...form.querySelectorAll("[data-shape]")].filter((field) => field.value.trim());
  return Object.fromEntries(given.map((field) => [field.name, read[field.dataset.shape](field.value.trim())]));
}

function size(bytes) {
  if (bytes < 1000) return `${bytes} bytes`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
