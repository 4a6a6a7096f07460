// The fields of build options.

const READ = {
  text: (text) => text,
  switch: (text) => text === "true",
  list: (text) => text.split("\n").map((line) => line.trim()).filter(Boolean),
};

// Those that differ from what the page came with. An emptied one is null, so that the project's own applies.
export function changedOptions(form) {
  const changes = {};
  for (const field of form.querySelectorAll("[data-shape]")) {
    const none = field.closest(".field").querySelector("[type=checkbox]");
    const text = none?.checked ? "" : field.value.trim();
    if (text === initial(field) && none?.checked === none?.defaultChecked) continue;
    changes[field.name] = text || none?.checked ? READ[field.dataset.shape](text) : null;
  }
  return changes;
}

function initial(field) {
  return (field.defaultValue ?? field.querySelector("[selected]")?.value ?? "").trim();
}
