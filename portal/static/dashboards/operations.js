// Keeps the cockpit's state in the URL, and gives Dash's charts the portal's colours (`theme`, `loadPlotly` and `isPhone` are portal.js's, `checkSession` is continuity.js's).
"use strict";

(() => {
  const cockpit = document.getElementById("cockpit");
  const form = document.getElementById("filters");
  const tabs = [...document.querySelectorAll(".section-tabs a")];
  const home = cockpit.dataset.home;
  const STALLED_MS = 20_000;
  let stalled, drawing, focused, isStarted;

  function address() {
    const query = new URLSearchParams(location.search);
    const view = location.pathname.slice(home.length, -1) || "overview";
    const filters = new URLSearchParams();
    for (const field of form.elements) {
      const value = query.get(field.name) ?? "";
      // A time may have seconds or a zone, which its field cannot show.
      const shown = field.name === "at" ? value.slice(0, 16) : value;
      if (field.value !== shown) field.value = shown;
      if (value && field.name !== "at") filters.set(field.name, value);
    }
    // Typed days go before the period, so its box must not name one.
    const typed = Object.assign(document.getElementById("typed-days"), { value: query.get("period") ?? "" });
    if (form.from.value || form.to.value) typed.selected = true;
    cockpit.dataset.view = view;
    for (const tab of tabs) {
      tab.search = filters;
      if (tab.pathname === `${home}${view}/`) {
        tab.setAttribute("aria-current", "page");
        cockpit.querySelector("h1").textContent = tab.textContent;
        document.title = `${tab.textContent} · Operations · gpufolio`;
      } else tab.removeAttribute("aria-current");
    }
    cockpit.setAttribute("aria-busy", "true");
    checkSession();
    clearTimeout(stalled);
    stalled = setTimeout(() => (document.getElementById("stalled").hidden = false), STALLED_MS);
    return { view, query: query.toString(), asked: Date.now() };
  }

  // Until Dash has started there is nothing to set, and it will read the address itself.
  const redraw = () => isStarted && window.dash_clientside.set_props("address", { data: address() });
  const isView = (url) => !url.searchParams.has("csv") && tabs.some((tab) => tab.href.split("?")[0] === url.origin + url.pathname);

  function go(url) {
    const [before, after] = [new URL(location), url].map((u) => [u.pathname, ...["node", "job", "part"].map((name) => u.searchParams.get(name))]);
    history.pushState(null, "", url);
    if (String(before) !== String(after)) scrollTo(0, 0);
    redraw();
  }

  // Plotly gives a point's time as in "2026-10-01 09:30", and leaves out what is zero.
  function momentAt(time) {
    const [day, clock = ""] = time.split(" ");
    const url = new URL(tabs.find((tab) => tab.pathname === `${home}moment/`).href);
    url.searchParams.set("at", `${day}T${(clock + "00:00".slice(clock.length)).slice(0, 5)}`);
    return url;
  }

  function painted(node) {
    if (Array.isArray(node)) return node.map(painted);
    if (!node?.props) return node;
    const props = { ...node.props };
    if (props.children) props.children = painted(props.children);
    if (props.figure) {
      // Plotly takes a while to start, so the numbers come first, with room kept for each chart.
      if (!window.Plotly) return { namespace: "dash_html_components", type: "Div", props: { style: props.style } };
      const { data, layout } = withColours(props.figure);
      // A phone has room for the waterfall's captions only on two lines.
      if (isPhone && layout.yaxis2?.ticktext) {
        const ticktext = layout.yaxis2.ticktext.map((text) => text.replace(" · ", "<br>  "));
        Object.assign(layout.yaxis2, { ticktext, tickfont: { size: 10 } });
      }
      props.figure = { data, layout: { template: { layout: withColours(theme) }, ...layout } };
    }
    return { ...node, props };
  }

  new MutationObserver(() => {
    const map = document.getElementById("node-map");
    if (map && map.drawn !== map.dataset.html) map.innerHTML = map.drawn = map.dataset.html;
  }).observe(cockpit, { subtree: true, childList: true, attributeFilter: ["data-html"] });

  // A redraw replaces the link that caused it, so the keyboard is put back on its successor.
  function restoreFocus() {
    const card = cockpit.querySelectorAll(".card, .steps")[focused?.card];
    const links = [...(card?.querySelectorAll("a") ?? [])];
    (links.find((link) => link.textContent === focused.text) ?? links.find((link) => link.matches(".toggle")) ?? links[0])?.focus({ preventScroll: true });
    focused = undefined;
  }

  const hasChart = (node) => (Array.isArray(node) ? node.some(hasChart) : Boolean(node?.props && (node.props.figure || hasChart(node.props.children))));
  const repaint = () => drawing && window.dash_clientside.set_props("view", { children: painted(drawing) });

  function settle() {
    cockpit.setAttribute("aria-busy", "false");
    restoreFocus();
  }

  window.dash_clientside = Object.assign(window.dash_clientside ?? {}, {
    cockpit: {
      locate() {
        isStarted = true;
        return address();
      },
      paint(data) {
        if (!data) return window.dash_clientside.no_update;
        drawing = data;
        clearTimeout(stalled);
        document.getElementById("stalled").hidden = true;
        if (window.Plotly || !hasChart(data)) setTimeout(settle, 50);
        else setTimeout(() => loadPlotly().then(() => drawing === data && (repaint(), setTimeout(settle, 50))), 50);
        return painted(data);
      },
      follow() {
        const click = window.dash_clientside.callback_context.triggered.find((item) => item.value);
        const { customdata: target, x } = click?.value.points[0] ?? {};
        if (typeof target === "string" && target.startsWith(home)) go(new URL(target, location));
        else if (/^\d{4}-\d\d-\d\d/.test(x)) go(momentAt(x));
      },
    },
  });

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || !isView(new URL(link.href))) return;
    event.preventDefault();
    const card = [...cockpit.querySelectorAll(".card, .steps")].indexOf(link.closest(".card, .steps"));
    focused = event.detail ? undefined : { card, text: link.textContent };
    go(new URL(link.href));
  });
  form.addEventListener("change", (event) => {
    if (event.target.name === "period") form.from.value = form.to.value = "";
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const part = new URLSearchParams(location.search).get("part");
    if (part) query.set("part", part);
    if (form.checkValidity()) go(Object.assign(new URL(location), { search: query }));
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  document.getElementById("refresh").addEventListener("click", redraw);
  addEventListener("popstate", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);

  new DashRenderer();
})();
