// Charts, parts of a page that keep themselves fresh, and the keyboard. Every page works without this file.
"use strict";

const plotlyUrl = document.currentScript.dataset.plotly;
let plotly;

// Plotly is large, so only pages with a chart fetch it.
function loadPlotly() {
  plotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: plotlyUrl, onerror: reject });
    script.onload = () => resolve(window.Plotly);
    document.head.append(script);
  });
  return plotly;
}

function withColours(value) {
  const style = getComputedStyle(document.documentElement);
  return JSON.parse(JSON.stringify(value), (key, item) => {
    const variable = typeof item === "string" && /^var\((--[\w-]+)\)$/.exec(item);
    return (variable && style.getPropertyValue(variable[1]).trim()) || item;
  });
}

const isPhone = matchMedia("(max-width: 700px)").matches;
const axis = { gridcolor: "var(--raised)", linecolor: "var(--line)", zerolinecolor: "var(--muted)", automargin: true };
const theme = {
  paper_bgcolor: "rgba(0,0,0,0)",
  plot_bgcolor: "rgba(0,0,0,0)",
  font: { color: "var(--text)", family: getComputedStyle(document.body).fontFamily, size: 12 },
  colorway: [1, 2, 3, 4, 5, 6, 7, 8].map((n) => `var(--series-${n})`),
  hoverlabel: { bgcolor: "var(--surface)", bordercolor: "var(--line)", font: { color: "var(--text)" } },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", ...(isPhone && { font: { size: 10 }, tracegroupgap: 0 }) },
  margin: { l: 8, r: 8, t: 8, b: 8 },
  xaxis: axis,
  yaxis: axis,
};

// A point's `customdata` may be, or begin with, a path in the portal: a click goes there.
function followPoint(event) {
  const target = [event.points[0].customdata].flat()[0];
  if (typeof target !== "string" || !/^\/[^/\\]/.test(target)) return true;
  location.assign(target);
  return false;
}

async function drawChart(element) {
  element.figure ??= JSON.parse(element.querySelector("script").textContent);
  const Plotly = await loadPlotly();
  const { data, layout } = withColours(element.figure);
  const config = { responsive: true, displayModeBar: false, displaylogo: false, showSendToCloud: false };
  await Plotly.react(element, data, { template: { layout: withColours(theme) }, uirevision: 1, ...layout }, config);
  if (!element.dataset.drawn) {
    element.dataset.drawn = "true";
    element.on(data.some((trace) => trace.type === "treemap") ? "plotly_treemapclick" : "plotly_click", followPoint);
  }
}

const drawCharts = () => document.querySelectorAll(".chart").forEach(drawChart);

// An element with an id and `data-refresh="SECONDS"` is replaced by its namesake in a fresh copy of the page.
function replaceRegion(region, fresh) {
  const charts = [...region.querySelectorAll(".chart")];
  fresh.querySelectorAll(".chart").forEach((chart, index) => {
    if (!charts[index]) return;
    charts[index].figure = JSON.parse(chart.querySelector("script").textContent);
    chart.replaceWith(charts[index]);
  });
  const details = [...region.querySelectorAll("details")];
  fresh.querySelectorAll("details").forEach((item, index) => (item.open = details[index]?.open ?? item.open));
  // Tables keep their shape and their offset, or the page would jump under the reader's thumb.
  const tables = [...region.querySelectorAll(".scroll > table")].map((table) => [table.matches(".stacked"), table.parentNode.scrollLeft]);
  const successors = [...fresh.querySelectorAll(".scroll > table")].slice(0, tables.length);
  successors.forEach((table, index) => table.classList.toggle("stacked", tables[index][0]));
  region.replaceWith(fresh);
  successors.forEach((table, index) => (table.parentNode.scrollLeft = tables[index][1]));
}

function isInUse(region) {
  const selection = getSelection();
  return typedFields(region).length > 0 || region.contains(document.activeElement) || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

function scheduleRefresh() {
  const regions = [...document.querySelectorAll("main [data-refresh]")];
  if (regions.length) setTimeout(refresh, 1000 * Math.min(...regions.map((region) => region.dataset.refresh)));
}

async function refresh() {
  try {
    const response = !document.hidden && (await fetch(location.href));
    if (response?.redirected) checkSession();
    else if (response?.ok) {
      showTrouble("");
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const region of document.querySelectorAll("[data-refresh]")) {
        const fresh = page.getElementById(region.id);
        if (fresh && !isInUse(region)) replaceRegion(region, fresh);
      }
      drawCharts();
    }
  } catch {
    showTrouble("The portal cannot be reached, so this page is out of date. It keeps trying.");
  }
  scheduleRefresh();
}

const openMenus = () => document.querySelectorAll(".menu[open], .confirm[open]");

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    if (!search.checkVisibility()) document.getElementById("sections").showPopover();
    search.focus();
  } else if (event.key === "Escape") {
    for (const menu of openMenus()) {
      if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
      menu.open = false;
    }
  }
});
for (const type of ["click", "focusin"]) {
  document.addEventListener(type, (event) => openMenus().forEach((menu) => (menu.open = menu.contains(event.target))));
}
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.addEventListener("change", (event) => event.target.closest("form[data-submit-on-change]")?.requestSubmit());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);

document.querySelector("form[method=post] .field [aria-invalid=true]")?.focus();
drawCharts();
scheduleRefresh();

document.querySelectorAll("[data-print]").forEach((button) => button.addEventListener("click", () => print()));
