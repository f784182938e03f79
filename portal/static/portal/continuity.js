// Keeps what a person has typed and chosen as they move about, and takes the figures away when their session ends.
"use strict";

const sessionUrl = document.currentScript.dataset.session;
const SESSION_CHECK_MS = 60_000;
const PAGES_REMEMBERED = 3;

function isTyped(field) {
  if (field.matches("[type=checkbox], [type=radio]")) return field.checked !== field.defaultChecked;
  if (field.matches("select")) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
  return field.value !== field.defaultValue;
}

function typedFields(region) {
  const fields = region.querySelectorAll("form[method=post] :is(input, select, textarea):not([type=hidden], [type=file], [type=password])");
  return [...fields].filter(isTyped);
}

function showTrouble(text) {
  Object.assign(document.getElementById("trouble"), { textContent: text, hidden: !text });
}

async function checkSession() {
  const response = sessionUrl && !document.hidden && (await fetch(sessionUrl, { redirect: "manual" }).catch(() => null));
  if (response?.type !== "opaqueredirect") return;
  keepTyping();
  location.replace(location.href.split("#")[0]); // That leads to the sign-in page, and back here afterwards.
}

// What was typed outlasts a reload, a change of quarter, and signing in again.
function keepTyping(occasion = "typing") {
  const fields = typedFields(document).filter((field) => field.id);
  sessionStorage[occasion] = JSON.stringify({ ...here, fields: fields.map(({ id, value, checked }) => ({ id, value, checked })) });
}

function restoreTyping(occasion = "typing") {
  const kept = JSON.parse(sessionStorage[occasion] ?? "{}");
  if (kept.path !== here.path || kept.user !== here.user) return;
  sessionStorage.removeItem(occasion);
  for (const { id, value, checked } of kept.fields) Object.assign(document.getElementById(id) ?? {}, { value, checked });
}

// The last few pages, with their filters. An action that leads back to one of them, or Cancel, finds them still set.
const lastPages = () => JSON.parse(sessionStorage.pages ?? "[]").filter((address) => address.split("?")[0] !== location.pathname);
const withThisPage = () => [...lastPages(), location.pathname + location.search].slice(-PAGES_REMEMBERED);
const here = { path: location.pathname, user: document.body.dataset.user };

addEventListener("pagehide", () => (sessionStorage.pages = JSON.stringify(withThisPage())));
document.addEventListener("submit", ({ target: form }) => {
  if (form.matches("[data-submit-on-change]")) keepTyping();
  if (form.getAttribute("method") !== "post" || !form.closest("main")) return;
  for (const value of withThisPage()) form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "came_from", value }));
});
for (const cancel of document.querySelectorAll("form[method=post] .actions > a:not(.button)")) {
  cancel.search ||= lastPages().find((address) => address.startsWith(`${cancel.pathname}?`))?.slice(cancel.pathname.length) ?? "";
}

if (sessionUrl) {
  restoreTyping();
  if (performance.getEntriesByType("navigation")[0]?.type === "reload") restoreTyping("reload");
  addEventListener("pagehide", () => keepTyping("reload"));
  setInterval(checkSession, SESSION_CHECK_MS);
  document.addEventListener("visibilitychange", checkSession);
  addEventListener("pageshow", (event) => event.persisted && checkSession());
}
sessionStorage.removeItem("reload");
