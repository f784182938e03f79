// The chat panel. The server writes and escapes each exchange. Without this file, "Ask" opens a page instead.
"use strict";

(() => {
  const panel = document.getElementById("chat");
  const opener = document.getElementById("open-chat");
  const log = panel.querySelector(".chat-log");
  const form = panel.querySelector("form");
  const input = form.elements.question;
  const KEPT = 20;

  // The conversation lasts as long as the tab, and belongs to one user.
  const stored = JSON.parse(sessionStorage.getItem("chat"));
  const state = stored?.user === panel.dataset.user ? stored : { user: panel.dataset.user, exchanges: [] };
  const save = () => sessionStorage.setItem("chat", JSON.stringify(state));

  function draw() {
    log.innerHTML = state.exchanges.join("") || panel.querySelector("template").innerHTML;
    log.lastElementChild.scrollIntoView();
  }

  function show(open) {
    panel.hidden = !(state.open = open);
    opener.setAttribute("aria-expanded", open);
    // On a phone the panel covers the page, which then must take no focus.
    for (const part of document.querySelectorAll("body > :not(#chat)")) part.inert = open && isPhone;
    save();
    if (open) draw();
    dispatchEvent(new Event("resize")); // Charts fit themselves to the room that is left.
  }

  function paragraph(className, textContent) {
    return Object.assign(document.createElement("p"), { className, textContent });
  }

  async function ask(question) {
    if (log.ariaBusy === "true") return;
    // A follow-up is about the last answer. After moving to a job's, a budget's or a cluster's page, it is about that.
    const moved = state.page !== location.pathname && /\/\d+\//.test(location.pathname);
    const query = new URLSearchParams({ question, context: (!moved && state.context) || "", page: location.pathname, panel: 1 });
    const pending = Object.assign(document.createElement("div"), { className: "exchange" });
    pending.append(paragraph("asked", question), paragraph("muted", "Working it out…"));
    log.append(pending);
    pending.scrollIntoView();
    log.ariaBusy = "true";
    try {
      const response = await fetch(`${form.action}?${query}`);
      if (!response.ok || response.redirected) throw new Error(response.redirected ? "Sign in again to ask." : "");
      const html = await response.text();
      pending.outerHTML = html;
      log.lastElementChild.scrollIntoView();
      const context = log.lastElementChild.dataset.context;
      Object.assign(state, { exchanges: [...state.exchanges, html].slice(-KEPT), context, page: location.pathname });
      save();
    } catch (error) {
      const said = error instanceof TypeError ? "" : error.message;
      pending.lastChild.replaceWith(paragraph("note error", said || "The portal did not answer. Try again."));
      input.value ||= question;
    }
    log.ariaBusy = "false";
  }

  opener.addEventListener("click", (event) => {
    event.preventDefault();
    show(panel.hidden);
    if (!panel.hidden) input.focus();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const question = input.value.trim();
    if (!question || log.ariaBusy === "true") return;
    input.value = "";
    ask(question);
  });
  panel.addEventListener("click", (event) => {
    const action = event.target.dataset.chat;
    if (event.target.matches("[data-ask]")) {
      event.preventDefault();
      ask(event.target.textContent);
      input.focus();
    } else if (action === "clear") {
      Object.assign(state, { exchanges: [], context: "" });
      show(true);
    } else if (action === "close") {
      show(false);
      opener.focus();
    }
  });
  panel.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    show(false);
    opener.focus();
  });
  // On a narrow screen the panel would cover the page that a link has just opened.
  if (state.open && matchMedia("(min-width: 1300px)").matches) show(true);
  else save();
})();
