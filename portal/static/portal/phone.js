// Fits tables and filters to a phone. Without this file, wide tables scroll sideways and filters stay open.
"use strict";

(() => {
  const phone = matchMedia("(max-width: 700px)");
  const main = document.querySelector("main");

  // A list that is too wide becomes a stack of labelled rows. A `.grid` is read down its columns, so it scrolls.
  function stack(box) {
    const table = box.querySelector(":scope > table:not(.grid)");
    if (!table?.tHead) return;
    table.classList.toggle("stacked", phone.matches && !table.querySelector(".nothing") && (table.matches(".stacked") || overflows(box)));
    if (!table.matches(".stacked")) return;
    const labels = [...table.tHead.rows[0].cells].map((cell) => (cell.querySelector(".unseen") ? "" : cell.textContent.trim()));
    for (const cell of table.querySelectorAll("tbody td")) cell.dataset.label = labels[cell.cellIndex] ?? "";
  }

  const overflows = (box) => box.scrollWidth > box.clientWidth + 1;

  function fit() {
    main.querySelectorAll(".scroll").forEach(stack);
    for (const box of main.querySelectorAll(".scroll, pre")) {
      // So that the arrow keys can scroll it.
      if (overflows(box) || box.scrollHeight > box.clientHeight + 1) box.tabIndex = 0;
      else box.removeAttribute("tabindex");
    }
  }

  function fold(form) {
    const button = Object.assign(document.createElement("button"), { type: "button", className: "unfold slim" });
    const show = (open) => (button.ariaExpanded = String(open));
    button.addEventListener("click", () => show(button.ariaExpanded === "false"));
    show(Boolean(form.querySelector(".errorlist, .error")));
    form.before(button);
    return () => {
      const set = [...form.querySelectorAll(".field :is(input, select)")].filter((field) => field.value);
      const text = ["Filters", set.map((field) => field.selectedOptions?.[0].text ?? field.value).join(", ")].filter(Boolean).join(": ");
      if (button.textContent !== text) button.textContent = text;
    };
  }

  const relabels = [...main.querySelectorAll(".filters[data-fold]")].map(fold);
  const update = () => (fit(), relabels.forEach((relabel) => relabel()));
  let frame;
  const soon = () => (cancelAnimationFrame(frame), (frame = requestAnimationFrame(update)));
  new MutationObserver(soon).observe(main, { subtree: true, childList: true });
  main.addEventListener("toggle", soon, true);
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth > width) main.querySelectorAll(".stacked").forEach((table) => table.classList.remove("stacked"));
    width = innerWidth;
    update();
  });
  update();
})();
