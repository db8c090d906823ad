// The classes' buttons, and the box in which a class is typed.

const FEW_CLASSES = 6; // more than these get smaller buttons

// How well a name fits the typed text, from 0 for the same to Infinity for not at all.
function fit(name, text) {
  const [whole, part] = [name, text.trim()].map((each) => each.normalize().toLowerCase());
  const rank = [name === text, whole === part, whole.startsWith(part), whole.includes(part)].indexOf(true);
  return rank < 0 ? Infinity : rank;
}

function mountClasses(part, { send, focus, enable }) {
  const box = part("new");
  let question, buttonsFor;
  let sent = null; // the text that awaits a reply

  // The kernel asks before it makes a class whose name is close to another's.
  const asked = () => (question.unsure?.typed === box.value ? question.unsure : null);

  function completion() {
    const fitting = question.classes.map(({ name }) => name).filter((name) => fit(name, box.value) < Infinity);
    return asked()?.meant ?? fitting.sort((a, b) => fit(a, box.value) - fit(b, box.value))[0];
  }

  function submit(event) {
    if (send(event, asked() ? "create" : "new", (sent = box.value))) focus();
  }

  function showTyping() {
    const best = box.value.trim() ? completion() : null;
    question.classes.forEach(({ name }, i) => {
      const button = part("classes").children[i];
      button.classList.toggle("caal-unmatched", name !== best && fit(name, box.value) === Infinity);
      button.classList.toggle("caal-best", name === best);
      if (name === best) part("classes").scrollTop = button.offsetTop - button.offsetHeight;
    });
    const choice = (key, text, onclick) => element("button", { onclick }, element("kbd", {}, key), text);
    part("unsure").replaceChildren(...(asked() ? [
      element("span", {}, `No class is named “${box.value.trim()}”. Did you mean “${best}”?`),
      choice("Tab", "Yes", useMeant),
      choice("Enter", "No, make a new class", submit),
    ] : []));
  }

  function useMeant(event) {
    box.value = asked().meant;
    submit(event);
    showTyping();
  }

  function onKey(event) {
    if (!box.value.trim() || event.repeat) return;
    if (event.key === "Enter") submit(event);
    if (event.key === "Escape") box.value = "";
    if (event.key === "Tab" && !event.shiftKey && completion()) {
      event.preventDefault();
      if (asked()) useMeant(event);
      else box.value = completion();
    }
    showTyping();
  }

  function showButtons() {
    const { classes, row, answer } = question;
    if (buttonsFor !== (buttonsFor = JSON.stringify(classes.map(({ name, key, hue }) => [name, key, hue])))) {
      if (part("classes").contains(document.activeElement)) focus();
      part("classes").classList.toggle("caal-many", classes.length > FEW_CLASSES);
      part("classes").replaceChildren(...classes.map(({ name, key, hue }, i) => {
        const button = element("button", { onclick: (event) => send(event, "label", i) },
          element("kbd", {}, key), element("span", {}, name), element("small", { title: "Answers so far" }));
        button.style.setProperty("--class", colour(hue));
        return button;
      }));
    }
    [...part("classes").children].forEach((button, i) => {
      button.lastChild.textContent = count(classes[i].count);
      button.ariaPressed = String(i === answer);
      enable(button, row !== null);
    });
  }

  function show(next) {
    question = next;
    if (asked()) box.focus();
    else if (!question.error && box.value === sent) box.value = "";
    sent = null;
    box.placeholder = question.classes.length ? "Type a class" : "Name the first class";
    showButtons();
    showTyping();
  }

  box.oninput = showTyping;
  return { show, onKey };
}
