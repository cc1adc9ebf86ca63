// Conveniences only: every form works without this script.
"use strict";

/** Update each [data-live] element from `html`. Unchanged children are kept, with their focus and typed text. */
function updateLiveElements(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  document.title = page.title;
  for (const element of document.querySelectorAll("[data-live]")) {
    const oldChildren = [...element.children];
    const children = [...page.getElementById(element.id).children].map((child) => {
      const index = oldChildren.findIndex((oldChild) => oldChild.isEqualNode(child));
      return index < 0 ? child : oldChildren.splice(index, 1)[0];
    });
    for (const child of oldChildren) child.remove();
    children.forEach((child, index) => {
      if (element.children[index] !== child) element.insertBefore(child, element.children[index] ?? null);
    });
  }
}

/** Return the response, or null after showing that the page is out of date or going to the login. */
async function fetchUpdate(url, options = {}) {
  const headers = { "X-Refresh": "1" };
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(15000), ...options }).catch(() => null);
  if (response && new URL(response.url).pathname === "/login") {
    location.assign("/login");
    return null;
  }
  document.getElementById("offline").hidden = Boolean(response?.ok);
  return response?.ok ? response : null;
}

async function refreshPage(intervalMs) {
  try {
    const response = await fetchUpdate(location.href);
    if (response) updateLiveElements(await response.text());
  } finally {
    setTimeout(refreshPage, intervalMs, intervalMs);
  }
}

async function searchPeople(input) {
  const text = input.value;
  const response = await fetchUpdate("/people", { method: "POST", body: new URLSearchParams(new FormData(input.form)) });
  const html = await response?.text();
  if (html && input.value === text) {
    updateLiveElements(html);
    history.replaceState(null, "", response.url);
  }
}

async function suggestNames(input) {
  const response = await fetchUpdate(`/names?${new URLSearchParams({ name: input.value })}`);
  if (response) input.list.replaceChildren(...(await response.json()).map((name) => new Option(name, name)));
}

let inputTimer;
document.addEventListener("input", ({ target }) => {
  clearTimeout(inputTimer);
  if (target.type === "search") inputTimer = setTimeout(searchPeople, 200, target);
  if (target.list) inputTimer = setTimeout(suggestNames, 200, target);
  if (target.name === "door") target.form.elements.doors.value = "some";
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

const intervalMs = Number(document.body.dataset.refreshMs);
if (intervalMs) setTimeout(refreshPage, intervalMs, intervalMs);
