// The server renders all HTML. This script puts changed parts in place, and sends the forms.

const live = document.querySelector("[data-live]");
const connection = document.getElementById("connection");
const isSideBySide = () => matchMedia("(min-width: 72rem)").matches && !document.querySelector(".as-report");
const page = document.scrollingElement;
let source, retry, checking, wantedPlan;

// Updating a part. Elements are changed and not replaced, so each keeps its focus, its scroll
// position, its typed text and whether it is open.

const OWN_ATTRIBUTES = ["aria-busy", "readonly"];
const touched = new WeakSet();
const heldBack = new WeakMap();
const keyOf = (element) => element.id
  || `${element.tagName} ${element.getAttribute("name") ?? element.getAttribute("value") ?? element.classList[0]}`;

function updateElement(old, fresh) {
  if (old.matches("[data-part], output") || old.isEqualNode(fresh)) return;
  // A log loses its first lines as it grows, so it stands still while its reader is scrolled back.
  if (old.matches("pre[data-follow]") && !atEnd(old)) return heldBack.set(old, fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name) || OWN_ATTRIBUTES.includes(name)) continue;
    // An update may unfold a section that the reader has not touched. It never folds one.
    // A run that delivers again looks interrupted for a moment, which must not unfold Resume.
    if (name === "open") old.open ||= !touched.has(old) && !old.matches(".resume");
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.matches("textarea")) updateChildren(old, fresh);
}

function updateChildren(old, fresh) {
  const spare = Map.groupBy(old.children, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [node.tagName && spare.get(keyOf(node))?.shift(), node]);
  const kept = new Set(pairs.map(([match]) => match));
  for (const node of [...old.childNodes]) if (!kept.has(node)) node.remove();
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match || node, next);
    if (match) updateElement(match, node);
  }
}

const atEnd = (box, slack = 0) => box.scrollHeight - box.scrollTop - box.clientHeight < 24 + slack;
const logs = () => [...document.querySelectorAll("pre[data-follow]")];

// What a reader is looking at: the card that a link led to, or else the first one in view.
function cardInView() {
  const inView = (card) => card.getBoundingClientRect().bottom > 100 && card.getBoundingClientRect().top < innerHeight;
  const picked = document.getElementById(location.hash.slice(1));
  if (picked?.matches("article") && inView(picked)) return { card: picked, isPicked: true };
  return { card: [...document.querySelectorAll("article, .by-speaker, .running-log")].find(inView) };
}

function showParts(parts) {
  // A reader at the end of the conversation or of a log stays at its end. Any other keeps the place.
  const scrolledBack = logs().filter((log) => !atEnd(log));
  const { card, isPicked } = scrolledBack.length ? { card: scrolledBack[0], isPicked: true } : cardInView();
  const top = card?.getBoundingClientRect().top;
  const follows = live?.matches("main") && !isPicked && atEnd(page) && (page.scrollTop > 0 || isSideBySide());
  for (const [name, html] of Object.entries(parts)) {
    const template = document.createElement("template");
    template.innerHTML = html;
    updateChildren(document.getElementById(`part-${name}`), template.content);
  }
  for (const log of logs()) if (!scrolledBack.includes(log)) log.scrollTop = log.scrollHeight;
  document.title = document.querySelector("[data-page-title]")?.dataset.pageTitle ?? document.title;
  showUnsent();
  if (wantedPlan && document.getElementById(wantedPlan)) {
    document.getElementById(wantedPlan).scrollIntoView();
    wantedPlan = null;
  } else if (follows) page.scrollTop = page.scrollHeight;
  else if (card?.isConnected && page.scrollTop > 0) page.scrollTop += card.getBoundingClientRect().top - top;
}

function catchUpLog({ target: log }) {
  if (!heldBack.has(log) || !atEnd(log)) return;
  updateElement(log, heldBack.get(log));
  heldBack.delete(log);
  log.scrollTop = log.scrollHeight;
}

function stayAtEndAsDockGrows(dock) {
  let height = dock.offsetHeight;
  new ResizeObserver(() => {
    if (page.scrollTop > 0 && atEnd(page, dock.offsetHeight - height)) page.scrollTop = page.scrollHeight;
    height = dock.offsetHeight;
  }).observe(dock);
}

// A picture takes its room only once it has loaded, which would leave a reader short of the end.
function stayAtEndAsPictureLoads({ target }) {
  if (target.matches?.(".conversation img") && page.scrollTop > 0 && atEnd(page, target.offsetHeight)) page.scrollTop = page.scrollHeight;
}

// The stream of updates. Each connection begins with every part, so none can be missed.

function connect() {
  source?.close();
  clearTimeout(retry);
  const address = new URL(location.href);
  address.searchParams.set("plans", live.dataset.live);
  source = new EventSource(address);
  source.onopen = () => (connection.textContent = "");
  source.onmessage = (event) => {
    showParts(JSON.parse(event.data));
    // A browser allows six connections to a server among all its tabs, so a hidden one holds none.
    if (document.hidden) connectAfter(15);
  };
  source.onerror = () => {
    connection.textContent = source.readyState === EventSource.CLOSED
      ? "This page is out of date: the run has moved, or the server has a new address. Open the one that it printed."
      : "The server does not answer. Runs go on without it, and this page keeps trying.";
    connectAfter(1);
  };
}

function connectAfter(seconds) {
  source.close();
  retry = setTimeout(connect, seconds * 1000);
}

function fetchEarlierPlan() {
  const [, id, index] = location.hash.match(/^#(chapter-(\d+))$/) ?? [];
  if (!id || document.getElementById(id)) return;
  wantedPlan = id;
  live.dataset.live += `,${index}`;
  connect();
}

// Drafts. What is entered in a form with an id outlasts a reload and Back, in this tab.

const readDrafts = () => JSON.parse(sessionStorage.getItem(location.pathname) ?? "{}");
const idOf = (form) => form?.getAttribute("id"); // `form.id` would be a field of that name.

function setDraft(id, draft) {
  if (id) sessionStorage.setItem(location.pathname, JSON.stringify({ ...readDrafts(), [id]: draft }));
}

function saveDraft(field) {
  if (field.type === "file") return;
  const value = field.type === "checkbox" ? field.checked : field.value;
  setDraft(idOf(field.form), { ...readDrafts()[idOf(field.form)], [field.name]: value });
}

function restoreDraft(form, draft) {
  if (!draft) return;
  for (const [name, value] of Object.entries(draft)) {
    const field = form.elements.namedItem(name);
    if (field?.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value, value));
    if (field) field[field.type === "checkbox" ? "checked" : "value"] = value;
    if (field && value) field.closest("details")?.setAttribute("open", "");
  }
  if (form.dataset.check) checkTask(form);
}

// The draft for a question that has gone is shown, so that it is neither lost nor sent to the next.
function showUnsent() {
  const output = document.getElementById("unsent");
  if (!output) return;
  for (const [id, draft] of Object.entries(readDrafts())) {
    if (document.getElementById(id)) continue;
    if (draft.text?.trim()) output.textContent = `The run has moved on, so this was not sent:\n${draft.text}`;
    setDraft(id, undefined);
  }
}

// Forms.

async function post(address, body, signal) {
  const response = await fetch(address, { method: "POST", body, signal });
  const isJson = response.headers.get("content-type") === "application/json";
  return isJson ? response.json() : { error: await response.text() };
}

function tooLarge(form) {
  const input = form.querySelector("[data-limit]");
  const size = [...(input?.files ?? [])].reduce((sum, file) => sum + file.size, 0);
  return input && size > input.dataset.limit && { error: `The limit is ${input.dataset.limit / 1e6} MB in all. Use a terminal for more.` };
}

const unreachable = () => ({ error: "The server does not answer. What you typed is kept." });

function showReply(form, reply) {
  const output = form.querySelector("output");
  output.classList.toggle("bad", Boolean(reply.error));
  output.textContent = reply.error ?? reply.message ?? "";
  const text = output.firstChild;
  if (reply.message && !form.ariaBusy && form.closest(".dock")) setTimeout(() => text.remove(), 8000);
  if (reply.parts) showParts(reply.parts);
  if (reply.file) offerFile(output, reply.file);
}

function offerFile(output, { name, text }) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = name;
  link.textContent = `↓ ${name}`;
  output.prepend(link, `\n${text.split("\n", 4).join("\n")}\n`);
  link.click();
}

function setBusy(form, busy) {
  form.ariaBusy = busy ? "true" : null;
  for (const text of form.querySelectorAll("textarea")) text.readOnly = busy;
}

async function send(event) {
  event.preventDefault();
  const [form, button] = [event.target, event.submitter];
  if (form.ariaBusy) return;
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const draft = readDrafts()[idOf(form)];
  setDraft(idOf(form), undefined); // The question may go before the reply comes.
  stopChecking(form); // The server checks a task before it starts a run.
  setBusy(form, true);
  showReply(form, { message: "Working…" });
  const reply = tooLarge(form) || await post(address, new FormData(form, button)).catch(unreachable);
  setBusy(form, false);
  if (reply.error || form.dataset.check) setDraft(idOf(form), draft);
  else form.reset();
  showReply(form, reply);
  showUnsent();
  if (reply.location) location.assign(reply.location);
}

function stopChecking(form) {
  checking?.abort();
  form.classList.remove("checking");
}

async function checkTask(form) {
  stopChecking(form);
  const { signal } = (checking = new AbortController());
  form.classList.add("checking");
  await new Promise((done) => setTimeout(done, 250)); // Arrow keys pass through many choices.
  const reply = await post(form.dataset.check, new FormData(form), signal).catch(unreachable);
  if (signal.aborted) return;
  stopChecking(form);
  showReply(form, reply);
}

function onInput(event) {
  saveDraft(event.target);
  event.target.form.querySelector("output.bad")?.replaceChildren(); // It was about the earlier entry.
}

function onChange({ target: field }) {
  if (field.closest("[data-task]")) checkTask(field.form);
  if (field.type === "file" && field.files.length && field.closest("[data-send-files]")) field.form.requestSubmit();
}

function onEnter(event) {
  const field = event.target;
  if (event.key !== "Enter") return;
  if (field.matches(":is([data-task], [data-button-only]) input")) {
    event.preventDefault();
    onChange(event);
  } else if ((event.ctrlKey || event.metaKey) && field.matches("textarea")) field.form.requestSubmit();
}

function onClick(event) {
  const summary = event.target.closest("summary");
  if (summary) touched.add(summary.parentElement);
  // A browser reports no change if the same file is chosen again, though it may have been mended.
  if (event.target.matches("[data-send-files] [type=file]")) event.target.value = "";
}

document.addEventListener("submit", send);
document.addEventListener("input", onInput);
document.addEventListener("change", onChange);
document.addEventListener("keydown", onEnter);
document.addEventListener("click", onClick);
document.addEventListener("scroll", catchUpLog, true);
document.addEventListener("load", stayAtEndAsPictureLoads, true);

showUnsent();
for (const form of document.forms) restoreDraft(form, readDrafts()[idOf(form)]);

if (live) {
  for (const log of logs()) log.scrollTop = log.scrollHeight;
  if (live.hasAttribute("data-follow") && isSideBySide() && !location.hash) page.scrollTop = page.scrollHeight;
  document.querySelectorAll("#part-dock").forEach(stayAtEndAsDockGrows);
  connect();
  fetchEarlierPlan();
  document.addEventListener("visibilitychange", connect);
  addEventListener("hashchange", fetchEarlierPlan);
}
