// The labelling widget's half in the page. Data reaches the page only as text or in a frame without scripts.

const REACTION_MS = 200; // input sooner after a row appears was meant for the row before
const PATIENCE_MS = 2000;
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bb1", "#b8ab00", "#7f4f24", "#e7298a"];
const colour = (i) => COLOURS[i] ?? `hsl(${(i * 137.5) % 360} 55% 50%)`;

const LAYOUT = `
  <div class="caal-bar"><b class="caal-title"></b><span class="caal-done" role="status"></span>
    <span class="caal-keys">Click here to use the keys</span><span class="caal-progress"></span></div>
  <div class="caal-classes"></div>
  <div class="caal-bar">
    <kbd>n</kbd><input class="caal-new" placeholder="New class, then Enter" aria-label="New class">
    <button class="caal-skip"><kbd>s</kbd>Skip</button><button class="caal-undo"><kbd>u</kbd>Undo</button>
    <button class="caal-audit" title="Measure the model on random rows that it never trains on"></button></div>
  <div class="caal-error" role="alert"></div>
  <div class="caal-body"><div class="caal-row"></div>
    <div class="caal-side"><canvas width="600" height="440" role="img" aria-label="Map of the pool"></canvas>
      <small>Dots: predictions. Discs: labels. Ring: this row.</small>
      <div class="caal-hint"></div><table class="caal-report"></table></div></div>`;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function rowElement({ fields, image, html, text }) {
  if (fields) {
    const field = ([name, value]) =>
      element("div", { className: value.length > 40 ? "caal-long" : "" }, element("dt", {}, name), element("dd", {}, value));
    return element("dl", {}, ...fields.map(field));
  }
  if (image) return element("img", { src: image, alt: "The row to label" });
  if (html === undefined) return element("p", {}, text);
  const frame = element("iframe", { sandbox: "allow-same-origin", srcdoc: html, title: "The row to label" });
  frame.onload = () => (frame.style.height = `${frame.contentDocument.documentElement.scrollHeight}px`);
  return frame;
}

function drawMap(canvas, points, { predicted = [], labelled = [], labels = [], current = [] }) {
  const pen = canvas.getContext("2d");
  const circle = ([x, y], radius) => {
    pen.beginPath();
    pen.arc(18 + x * (canvas.width - 36), 18 + (1 - y) * (canvas.height - 36), radius, 0, 2 * Math.PI);
  };
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.globalAlpha = 0.4;
  points.forEach((point, i) => {
    pen.fillStyle = i < predicted.length ? colour(predicted[i]) : "#999";
    pen.fillRect(16 + point[0] * (canvas.width - 36), 16 + (1 - point[1]) * (canvas.height - 36), 5, 5);
  });
  Object.assign(pen, { globalAlpha: 1, lineWidth: 1.5, strokeStyle: getComputedStyle(canvas).color });
  labelled.forEach((point, i) => {
    pen.fillStyle = colour(labels[i]);
    circle(point, 7);
    pen.fill();
    pen.stroke();
  });
  pen.lineWidth = 4;
  current.forEach((point) => (circle(point, 14), pen.stroke()));
}

function render({ model, el }) {
  const root = element("div", { className: "caal", tabIndex: 0, innerHTML: LAYOUT });
  root.dataset.lmSuppressShortcuts = "true"; // JupyterLab's own: 1 makes a heading, and d d deletes the cell
  const part = (name) => root.querySelector(`.caal-${name}`);
  const focus = () => root.focus({ preventScroll: true });
  let question, timer, shownAt;
  let typed = null; // the new class that was sent

  function setReady(ready) {
    root.ariaBusy = String(!ready);
    root.querySelectorAll("button").forEach((button) => (button.ariaDisabled = String(!ready)));
  }

  // Each message names its turn, and the kernel takes one message a turn.
  function send(event, action, value) {
    if (root.ariaBusy === "true" || event.timeStamp < shownAt + REACTION_MS || event.detail > 1) {
      part("done").textContent = `${question.done} (A second press was ignored.)`;
      return;
    }
    setReady(false);
    model.send({ turn: question.turn, action, value });
    timer = setTimeout(() => {
      part("error").textContent = "No reply yet: the kernel is busy or gone, and this answer may not be stored.";
      setReady(true);
    }, PATIENCE_MS);
  }

  function showQuestion() {
    question = model.get("question");
    const { row, classes, audit_left, error } = question;
    const title = audit_left ? `Audit row ${row} (${audit_left} left)` : `Row ${row}`;
    part("title").textContent = row !== null ? title : error ? "No row" : "Every row is done";
    part("done").textContent = question.done;
    part("error").textContent = error;
    part("progress").textContent = question.progress + (question.logged ? "" : ", in memory only");
    part("row").replaceChildren(...(row === null ? [] : [rowElement(question.content)]));
    part("row").scrollTop = 0;
    classes.forEach(({ name, key, count }, i) => {
      if (i === part("classes").children.length) {
        const button = element("button", { onclick: (event) => send(event, "label", i) },
          element("kbd", {}, key), element("span", {}, name), element("small", { title: "Labels so far" }));
        button.style.borderLeft = `8px solid ${colour(i)}`;
        part("classes").append(button);
      }
      part("classes").children[i].lastChild.textContent = count;
      part("classes").children[i].disabled = row === null;
    });
    part("audit").textContent = `Audit ${question.audit_rows} rows`;
    const enabled = { new: row !== null, skip: row !== null, undo: question.can_undo, audit: question.can_audit };
    for (const [name, on] of Object.entries(enabled)) {
      if (!on && document.activeElement === part(name)) focus(); // or the next key would go to Jupyter
      part(name).disabled = !on;
    }
    if (!error && part("new").value === typed) part("new").value = "";
    typed = null;
    root.dataset.turn = question.turn;
    shownAt = performance.now();
    setReady(false);
    clearTimeout(timer);
    timer = setTimeout(() => setReady(true), REACTION_MS);
  }

  function showOverview() {
    const overview = model.get("overview");
    const { agreement, settled, audit = [], error } = overview;
    drawMap(root.querySelector("canvas"), model.get("points"), overview);
    const state = settled ? "Predictions have settled. Audit them, or stop." : "Predictions are still changing.";
    part("hint").textContent = error ?? (agreement === null ? "" : `${state} (κ = ${agreement.toFixed(2)})`);
    const line = (tag) => (cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
    const head = audit.length ? [line("th")(["Audit", "estimate", "95% interval"])] : [];
    part("report").replaceChildren(...head, ...audit.map(line("td")));
  }

  for (const action of ["skip", "undo", "audit"]) part(action).onclick = (event) => send(event, action);
  root.onclick = (event) => event.detail && event.target.closest("button") && focus();
  root.onkeydown = (event) => {
    event.stopPropagation();
    if (event.isComposing) return;
    if (event.target === part("new")) {
      if (event.key === "Enter" && event.target.value.trim()) send(event, "new", (typed = event.target.value));
      if (event.key === "Enter" || event.key === "Escape") focus();
      return;
    }
    if (event.repeat && event.key === "Enter") event.preventDefault(); // held down on a button
    if (event.ctrlKey || event.metaKey || event.altKey || event.key.length > 1) return;
    if (event.key !== " ") event.preventDefault();
    if (event.repeat) return;
    const key = event.key.toLowerCase();
    const index = question.classes.findIndex((choice) => choice.key === key);
    const action = { s: "skip", u: "undo" }[key];
    if (key === "n") part("new").focus();
    else if (action && !part(action).disabled) send(event, action);
    else if (index >= 0 && question.row !== null) send(event, "label", index);
  };

  el.append(root);
  showQuestion();
  showOverview();
  model.on("change:question", showQuestion);
  model.on("change:overview", showOverview);
  return () => clearTimeout(timer);
}

export default { render };
