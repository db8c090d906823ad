// The tabs beside the row. The kernel fills only the one that is open.

const TABS = ["Progress", "Answers", "Search", "Doubts", "Audit", "Columns", "Conflicts", "Absent"];
const PAGE = 50; // rows of a list asked for at a time

const PANEL = `
  <div class="caal-tabs" role="tablist"></div>
  <div class="caal-pane" role="tabpanel">
    <div data-tab="progress" class="caal-notices" role="status"></div>
    <div data-tab="progress"><canvas width="680" height="440" role="img"></canvas>
      <p class="caal-note caal-legend"></p></div>
    <input data-tab="search" class="caal-search" type="search" aria-label="Search the rows"
      placeholder="Words or a row's number, then Enter">
    <input data-tab="search" class="caal-words" aria-label="Words to highlight"
      placeholder="Words to highlight, with commas between">
    <select data-tab="answers" class="caal-filter" aria-label="Answers to list"></select>
    <div class="caal-found"></div>
    <button data-tab="audit" class="caal-audit"></button>
  </div>`;

function rowList({ rows, more }, open, showMore) {
  const item = ({ row, title, text, answers, remark }) => {
    const head = element("span", { className: "caal-item" },
      element("small", {}, title), ...answers.map((answer) => badge(...answer)), element("small", {}, remark));
    const button = element("button", { onclick: (event) => open(event, row), disabled: row === null },
      head, element("span", { className: "caal-snippet", dir: "auto" }, text));
    if (row !== null) button.dataset.row = row;
    return button;
  };
  const rest = element("button", { className: "caal-more", onclick: showMore }, `Show more (${count(more)} left)`);
  return element("div", { className: "caal-list" }, ...rows.map(item), more ? rest : "");
}

// Each cell is a value and, if it has one, a remark to go under it.
function table({ head, body }) {
  const cell = ([value, remark = ""]) => element("td", {}, element("div", {}, value), element("small", {}, remark));
  return element("table", {},
    head ? element("tr", {}, ...head.map((name) => element("th", {}, name))) : "",
    ...body.map((cells) => element("tr", {}, ...cells.map(cell))));
}

function mountPanel(side, model, { open, post, listen, focus }) {
  side.innerHTML = PANEL;
  const part = (name) => side.querySelector(`.caal-${name}`);
  const canvas = side.querySelector("canvas");
  const dismissed = new Set();
  let view, choices, noticesFor;

  function request(changes) {
    view = { ...view, limit: PAGE, request: view.request + 1, ...changes };
    post({ action: "view", value: view });
  }

  function mark(tab) {
    side.dataset.tab = tab;
    for (const button of part("tabs").children) button.ariaSelected = String(button.name === tab);
    for (const node of side.querySelectorAll("[data-tab]")) node.hidden = node.dataset.tab !== tab;
  }

  function choose(tab) {
    mark(tab);
    part("found").replaceChildren(tab === "doubts" ? note("Checking each label against the others…") : "");
    request({ tab });
    if (tab === "search") part("search").select();
  }

  function showChart() {
    const { map, curve } = model.get("overview");
    if (map) drawMap(canvas, model.get("points"), map);
    if (curve) drawCurve(canvas, curve);
    canvas.ariaLabel = curve ? "Rows found against rows read" : "Map of the pool";
    part("legend").textContent = map ? "Dots: predictions. Discs: your labels. Ring: this row." : "";
  }

  function showNotices() {
    const { notices = [], waiting = {} } = model.get("overview");
    for (const name of ["Conflicts", "Absent"]) { // these tabs appear when there is something to settle
      const button = part("tabs").children[name.toLowerCase()];
      button.textContent = `${name} (${count(waiting[button.name] ?? 0)})`;
      button.hidden = !waiting[button.name] && side.dataset.tab !== button.name;
    }
    const shown = notices.filter(({ text }) => !dismissed.has(text));
    part("tabs").firstChild.classList.toggle("caal-unread", shown.length > 0);
    if (noticesFor === (noticesFor = JSON.stringify(shown))) return;
    part("notices").replaceChildren(...shown.map(({ text, tab }) => {
      const dismiss = () => (dismissed.add(text), focus(), showNotices());
      return element("div", {},
        element("span", {}, text, " ", tab ? element("button", { onclick: () => choose(tab) }, "Show") : ""),
        element("button", { onclick: dismiss, ariaLabel: "Dismiss", title: "Dismiss" }, "×"));
    }));
  }

  function showPanel() {
    const panel = model.get("panel");
    if (panel.view.tab !== view.tab) return; // the reply to an earlier click
    if (part("found").contains(document.activeElement)) focus();
    part("found").replaceChildren(
      panel.headline ? element("b", {}, panel.headline) : "",
      panel.note ? note(panel.note) : "",
      panel.table ? table(panel.table) : "",
      panel.rows ? rowList(panel, open, () => request({ limit: view.limit + PAGE })) : "");
    part("found").querySelector(`[data-row="${panel.row}"]`)?.setAttribute("aria-current", "true");
  }

  function showFilter() {
    const names = model.get("question").classes.map(({ name }) => name);
    if (choices === (choices = JSON.stringify(names))) return;
    const options = [["All answers", ""], ...names.map((name) => [name, `class ${name}`]), ["Skipped rows", "skipped"]];
    part("filter").replaceChildren(...options.map(([text, value]) => new Option(text, value, false, value === view.only)));
    if (part("filter").value !== view.only) request({ only: "" }); // its class has gone
  }

  part("tabs").append(...TABS.map((title) =>
    element("button", { name: title.toLowerCase(), role: "tab", onclick: () => choose(title.toLowerCase()) }, title)));
  part("filter").onchange = () => request({ only: part("filter").value });
  part("search").onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) request({ words: part("search").value });
  };

  part("words").onchange = () => post({ action: "highlight", value: part("words").value });

  // A canvas takes its font and ink from the page, and has neither until it is there and its tab is open.
  new ResizeObserver(showChart).observe(canvas);
  view = model.get("panel").view;
  part("search").value = view.words;
  mark(view.tab);
  listen("overview", showChart);
  listen("overview", showNotices);
  listen("highlight", () => (part("words").value = model.get("highlight").join(", ")));
  listen("panel", showPanel);
  listen("question", showFilter);
  return choose;
}
