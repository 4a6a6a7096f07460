// The log panel. Lines lie in blocks that the browser lays out only when they are near the screen,
// so a long log stays quick, and the browser's own search and selection still work.

import { request, showProblem } from "./api.js";
import { zone } from "./times.js";

const LINES_PER_BLOCK = 200;
const MOST_LINES = 250_000;
const FILTER_DELAY_MILLISECONDS = 200;

const parse = ([id, time, kind, stage, level, text]) => ({ id, time, kind, stage, level, text });
const counted = (count) => `${count.toLocaleString("en")} ${count === 1 ? "line" : "lines"}`;
const placeOf = ({ stage, level }) => `${stage} ${level ?? ""}`;
const textOf = ({ kind, text }) => (kind === "log" || kind === "note" ? text : [kind, text].filter(Boolean).join(": "));
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

const holds = (line, text) => `${placeOf(line)} ${textOf(line)}`.toLowerCase().includes(text);

export class Log {
  #lines = [];
  #shown = 0;
  #ended = false;
  #loading = null;
  #filter = { text: "", level: "" };
  #stamp = { second: 0, text: "" };

  constructor(panel) {
    this.job = panel.dataset.job;
    this.errors = new RegExp(panel.dataset.errors);
    // The page has the lines whose ids are above `after` and not above `last`.
    this.after = this.last = Number(panel.dataset.after);
    this.panel = panel;
    this.viewport = panel.querySelector(".viewport");
    this.blocks = panel.querySelector(".lines");
    this.search = panel.querySelector("[type=search]");
    this.level = panel.querySelector("select");
    this.follow = panel.querySelector("[type=checkbox]");
    this.earlier = panel.querySelector(".earlier");
    this.ready = new Promise((resolve) => (this.becomeReady = resolve));
    if (panel.dataset.isEmpty === "true") this.#showCount();

    panel.querySelector(".zone").textContent = `Times are in ${zone}.`;

    let timer;
    this.search.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.#applyFilter(), FILTER_DELAY_MILLISECONDS);
    };
    this.level.onchange = () => this.#applyFilter();
    this.earlier.onclick = () => this.#showLine(this.#lines[0]?.id, 0);
    this.blocks.onclick = ({ target }) => this.#showInContext(target);
    this.#watchScrolling();
    this.#watchLinks();
  }

  append(rows) {
    const lines = rows.map(parse).filter((line) => line.id > this.last);
    if (!lines.length) return;
    this.last = lines.at(-1).id;
    this.#lines = this.#lines.concat(lines);
    if (this.#lines.length > MOST_LINES) {
      this.#lines = this.#lines.slice(-0.8 * MOST_LINES);
      this.after = this.#lines[0].id - 1;
      this.#redraw();
    } else {
      this.#draw(lines);
    }
    this.becomeReady();
  }

  end() {
    this.#ended = true;
    this.#showCount();
    this.becomeReady();
  }

  #watchScrolling() {
    const { viewport, follow } = this;
    follow.onchange = () => this.#keepAtEnd();
    new ResizeObserver(() => this.#keepAtEnd()).observe(this.blocks);
    let top = 0;
    viewport.onscroll = () => {
      const isAtEnd = viewport.scrollHeight - viewport.scrollTop - viewport.clientHeight < 4;
      if (isAtEnd && viewport.scrollTop > top) follow.checked = true;
      if (!isAtEnd && viewport.scrollTop < top) follow.checked = false;
      top = viewport.scrollTop;
    };
  }

  #keepAtEnd() {
    if (this.follow.checked) this.viewport.scrollTop = this.viewport.scrollHeight;
  }

  // #L120 shows a line, and #level=NAME a level.
  #watchLinks() {
    const go = async (hash) => {
      const [, id, level] = hash.match(/^#(?:L(\d+)|level=(\w+))$/) ?? [];
      if (!id && !level) return;
      await this.ready;
      this.panel.scrollIntoView();
      this.viewport.focus({ preventScroll: true });
      if (id) return this.#showLine(Number(id));
      this.#offerLevel(level);
      this.level.value = level;
      return this.#applyFilter();
    };
    document.addEventListener("click", (event) => {
      const link = event.target.closest(`a[data-job="${this.job}"]`);
      if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      history.replaceState(null, "", link.href);
      go(link.hash);
    });
    go(location.hash);
  }

  // A job that was queued before the farm had a worker learns its levels later.
  #offerLevel(level) {
    if (![...this.level.options].some((option) => option.value === level)) this.level.add(new Option(level));
  }

  #isFiltered() {
    return Boolean(this.#filter.text || this.#filter.level);
  }

  async #applyFilter() {
    await this.#loadBackTo(0);
    this.#filter = { text: this.search.value.toLowerCase(), level: this.level.value };
    this.#redraw();
  }

  #showInContext(row) {
    if (row.dataset.id && this.#isFiltered() && getSelection().isCollapsed) this.#showLine(Number(row.dataset.id));
  }

  async #showLine(id, loadedFrom = id - LINES_PER_BLOCK) {
    this.search.value = this.level.value = "";
    await this.#loadBackTo(loadedFrom);
    this.#filter = { text: "", level: "" };
    this.#redraw();
    const row = this.blocks.querySelector(`[data-id="${id}"]`);
    if (!row) return;
    this.follow.checked = false;
    row.classList.add("marked");
    // The blocks around it must have their true height before it can be centred.
    const block = row.parentElement;
    for (const each of [block.previousSibling, block, block.nextSibling]) each?.classList.add("laid-out");
    this.viewport.scrollTop += row.getBoundingClientRect().top - this.viewport.getBoundingClientRect().top - 120;
  }

  #hasRoom() {
    return this.#lines.length < 0.8 * MOST_LINES;
  }

  async #loadBackTo(id) {
    while (this.#loading) await this.#loading;
    this.#loading = this.#load(Math.max(id, 0)).catch(showProblem);
    await this.#loading;
    this.#loading = null;
  }

  async #load(id) {
    while (this.after > id && this.#hasRoom()) {
      this.panel.querySelector(".count").textContent = `Loading ${counted(this.after - id)}…`;
      const { after, lines } = await request("GET", `jobs/${this.job}/lines?last=${this.after}`);
      this.#lines = lines.map(parse).concat(this.#lines);
      this.after = after;
    }
  }

  #redraw() {
    this.blocks.replaceChildren();
    this.blocks.classList.toggle("filtered", this.#isFiltered());
    this.#shown = 0;
    this.#draw(this.#lines);
  }

  #draw(lines) {
    const { text, level } = this.#filter;
    for (const line of lines) {
      if ((level && line.level !== level) || (text && !holds(line, text))) continue;
      if (line.kind === "started" && line.level) this.#offerLevel(line.level);
      if (this.#shown++ % LINES_PER_BLOCK === 0) this.blocks.append(document.createElement("div"));
      this.blocks.lastChild.append(this.#row(line));
    }
    this.#keepAtEnd();
    this.#showCount();
  }

  #row(line) {
    const { id, time, kind, text } = line;
    // Formatting a time costs more than all the rest.
    const second = Math.floor(time);
    if (second !== this.#stamp.second) this.#stamp = { second, text: clock.format(time * 1000) };
    const row = document.createElement("div");
    row.setAttribute("data-id", id);
    row.setAttribute("data-place", `${this.#stamp.text} ${placeOf(line)}`);
    row.textContent = textOf(line);
    if (kind !== "log") row.className = kind === "failed" ? "event error" : "event";
    else if (this.errors.test(text)) row.className = "error";
    else if (/\bwarning: /i.test(text)) row.className = "caution";
    return row;
  }

  #showCount() {
    const all = counted(this.#lines.length);
    let text = `${all}.`;
    if (this.#isFiltered()) text = `${this.#shown.toLocaleString("en")} of ${all}. Click one to see its context.`;
    if (!this.#lines.length) text = this.#ended ? "The log has expired." : "Nothing yet: the job has not started.";
    else if (this.after && !this.#hasRoom()) text += ` The download has the ${counted(this.after)} before them.`;
    this.panel.querySelector(".count").textContent = text;
    this.earlier.textContent = `Load the ${counted(this.after)} before them`;
    this.earlier.hidden = !this.after || !this.#hasRoom() || !this.#lines.length;
  }
}
