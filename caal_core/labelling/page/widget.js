// The row, its answers and the keyboard. widget.py is the other half.

const REACTION_MS = 200; // input sooner after a row appears was meant for the row before
const PATIENCE_MS = 2000;
const LINE = 48; // pixels scrolled by an arrow key
const GONE = "The kernel is gone, so no more can be stored. Earlier answers stay in the label log. " +
  "Choose Run → Run All Cells to go on.";

const LAYOUT = `<div class="caal-frame">
  <div class="caal-head"><b class="caal-file"></b><span class="caal-progress"></span>
    <button class="caal-export" title="Write every row with its label or prediction">Export</button></div>
  <div class="caal-exported" role="status"></div>
  <div class="caal-answers">
    <div class="caal-classes"></div>
    <div class="caal-bar caal-controls">
      <label><kbd>n</kbd><input class="caal-new" aria-label="New class"></label>
      <label><kbd>.</kbd><input class="caal-remark" placeholder="Add a note" aria-label="Note on this answer"></label>
      <button class="caal-skip"><kbd>s</kbd>Skip</button><button class="caal-undo"><kbd>u</kbd>Undo</button></div></div>
  <div class="caal-body">
    <div class="caal-main">
      <div class="caal-error" role="alert"></div>
      <div class="caal-prompt caal-unsure" role="alert"></div>
      <div class="caal-bar caal-heading"><b class="caal-title"></b><span class="caal-standing"></span>
        <button class="caal-back"><kbd>Esc</kbd>Back</button><span class="caal-done" role="status"></span></div>
      <div class="caal-prompt caal-offer"><span class="caal-prior"></span>
        <button class="caal-confirm"><kbd>Enter</kbd>It is this row</button></div>
      <div class="caal-row"></div></div>
    <div class="caal-side"></div>
    <div class="caal-foot"><span class="caal-hint"></span>
      <span class="caal-idle">Click here to use the keys</span>
      <span class="caal-keys"><kbd>↑</kbd><kbd>↓</kbd> scroll <kbd>/</kbd> search</span></div></div></div>`;

// A widget that first appears cut off by the window's lower edge scrolls up, once.
function bringIntoView(root) {
  const observer = new IntersectionObserver((sightings) => {
    const { isIntersecting, boundingClientRect: box } = sightings.at(-1);
    if (!box.height) return; // it is not on the page yet
    observer.disconnect();
    if (isIntersecting && box.top > 0) root.scrollIntoView({ block: "nearest" });
  });
  observer.observe(root);
}

function scrollFor(event, box) {
  const page = box.clientHeight - LINE;
  const steps = { ArrowDown: LINE, ArrowUp: -LINE, PageDown: page, PageUp: -page, End: box.scrollHeight, Home: -box.scrollHeight };
  if (event.key === " " && !event.target.closest("button")) return event.shiftKey ? -page : page;
  return steps[event.key];
}

function render({ model, el }) {
  const root = element("div", { className: "caal", tabIndex: 0, innerHTML: LAYOUT });
  root.dataset.lmSuppressShortcuts = "true"; // JupyterLab's own: 1 makes a heading, and d d deletes the cell
  const part = (name) => root.querySelector(`.caal-${name}`);
  const focus = () => root.focus({ preventScroll: true });
  const listeners = [];
  const drafts = new Map(); // by row, the notes that are typed and not yet stored
  let question, timer, shownAt, rowFor;

  function listen(name, show) {
    listeners.push([`change:${name}`, show]);
    model.on(`change:${name}`, show);
    show();
  }

  // Jupyter refuses a message once the kernel that made this widget has been restarted or shut down.
  function post(message) {
    try {
      model.send(message);
      return true;
    } catch {
      clearTimeout(timer);
      part("error").textContent = GONE;
      root.dataset.waiting = false;
      return false;
    }
  }

  // Each message names its turn, and the kernel takes one message a turn.
  function send(event, action, value) {
    const answers = ["label", "new", "create", "skip", "confirm"].includes(action);
    const unseen = event.detail > 1 || (answers && event.timeStamp < shownAt + REACTION_MS);
    if (root.dataset.waiting === "true" || unseen) {
      part("done").textContent = "A second press was ignored.";
      return false;
    }
    if (!post({ turn: question.turn, action, value, note: part("remark").value })) return false;
    Object.assign(root.dataset, { waiting: true, ready: false });
    clearTimeout(timer);
    if (action === "export") part("exported").textContent = "Exporting…";
    timer = setTimeout(() => {
      if (["export", "audit"].includes(action)) part("done").textContent = "A large pool takes a while…";
      else part("error").textContent = "No reply yet: the kernel is busy or gone, and this answer may not be stored.";
      root.dataset.waiting = false;
    }, PATIENCE_MS);
    return true;
  }

  function enable(control, on) {
    if (!on && document.activeElement === control) focus(); // or the next key would go to Jupyter
    control.disabled = !on;
  }

  function showRow() {
    const [{ row, content }, words] = [question, model.get("highlight")];
    if (rowFor === (rowFor = JSON.stringify([row, content, words]))) return;
    part("row").replaceChildren(row === null ? "" : rowElement(content, words));
    part("row").scrollTop = 0;
  }

  function showQuestion() {
    question = model.get("question");
    for (const name of ["file", "progress", "exported", "title", "standing", "prior", "done", "error"]) {
      part(name).textContent = question[name];
    }
    part("file").title = question.path;
    part("done").title = question.done;
    part("offer").hidden = !question.prior;
    drafts.delete(question.answered);
    part("remark").value = drafts.get(question.row) ?? question.note;
    showRow();
    classes.show(question);
    part("skip").lastChild.textContent = question.answer === null ? "Skip" : "Remove label";
    part("audit").textContent = `Audit ${question.audit_rows} random rows`;
    for (const [name, on] of Object.entries(question.can)) enable(part(name), on);
    Object.assign(root.dataset, { turn: question.turn, waiting: false, ready: false });
    shownAt = performance.now();
    clearTimeout(timer);
    timer = setTimeout(() => (root.dataset.ready = true), REACTION_MS);
  }

  function showHint() {
    const { hint, stop } = model.get("overview");
    part("hint").textContent = hint;
    part("hint").classList.toggle("caal-stop", stop);
  }

  // A note is stored with the row's next answer or, if this person has labelled the row, by Enter.
  function onTyping(event) {
    if (event.target === part("new")) classes.onKey(event);
    if (event.target === part("remark") && event.key === "Enter") {
      if (question.is_own && question.answer !== null) send(event, "label", question.answer);
      focus();
    }
    if (event.key === "Escape") focus();
  }

  function onKey(event) {
    event.stopPropagation();
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input")) return onTyping(event);
    if (event.target.matches("select") && event.key.length > 1) return;
    const distance = scrollFor(event, part("row"));
    if (distance) part("row").scrollBy(0, distance);
    const printed = event.key.length === 1 && event.key !== " ";
    if (distance || printed || (event.repeat && event.key === "Enter")) event.preventDefault();
    if (event.repeat) return;
    const key = event.key.toLowerCase();
    const index = question.classes.findIndex((choice) => choice.key === key);
    const action = { s: "skip", u: "undo", escape: "back", enter: event.target === root && "confirm" }[key];
    if (key === "n") part("new").focus();
    else if (key === ".") part("remark").focus();
    else if (key === "/") chooseTab("search");
    else if (action && question.can[action]) send(event, action);
    else if (index >= 0 && question.row !== null) send(event, "label", index);
  }

  el.append(root);
  const open = (event, row) => (focus(), send(event, "open", row));
  const classes = mountClasses(part, { send, focus, enable });
  const chooseTab = mountPanel(part("side"), model, { open, post, listen, focus });
  for (const action of ["skip", "undo", "back", "confirm", "audit", "export"]) {
    part(action).onclick = (event) => send(event, action);
  }
  part("remark").oninput = () => drafts.set(question.row, part("remark").value);
  root.onkeydown = onKey;
  // After a click the keys go to the row again, and Space does not press that button a second time.
  root.onclick = (event) => {
    if (event.detail && event.target.closest("button") && !document.activeElement.matches("input")) focus();
  };
  listen("question", showQuestion);
  listen("highlight", showRow);
  listen("overview", showHint);
  bringIntoView(root);
  return () => {
    post({ action: "leave" });
    clearTimeout(timer);
    listeners.forEach((listener) => model.off(...listener));
  };
}

export default { render };
