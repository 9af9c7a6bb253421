// Progressive enhancement: keyboard shortcuts, inline explanations and filters that submit on change.
"use strict";

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, select, textarea");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const controls = [...document.querySelectorAll("[data-keys]")];
  const control = controls.find((candidate) => candidate.dataset.keys.split(" ").includes(key));
  if (control) {
    event.preventDefault();
    control.click();
  }
});

// Ignore a second submission before the next page loads: it would answer the same pair again.
let isSubmitting = false;
window.addEventListener("pageshow", () => (isSubmitting = false));
document.addEventListener("submit", (event) => {
  const { method, dataset } = event.target;
  if (method !== "post") return;
  if (isSubmitting || (dataset.confirm && !confirm(dataset.confirm))) event.preventDefault();
  else isSubmitting = true;
});

for (const form of document.querySelectorAll("[data-submit-on-change]")) {
  form.addEventListener("change", (event) => {
    if (event.target.type !== "number") form.requestSubmit();
  });
}

for (const details of document.querySelectorAll("details[data-source]")) {
  const loadExplanation = async () => {
    const response = await fetch(details.dataset.source);
    // The server has escaped every title in this fragment.
    if (response.ok) details.lastElementChild.innerHTML = await response.text();
  };
  details.addEventListener("toggle", loadExplanation, { once: true });
}

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
});
