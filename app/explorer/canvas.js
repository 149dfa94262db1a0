// Pan, zoom and click for one SVG. Streamlit calls this again with each new `data`, so the state lives on the element.
const READABLE = 0.72;
// On a phone the whole of a map is a blur, so it starts at this scale at least.
const LEGIBLE = 0.6;
const PHONE = matchMedia("(max-width: 640px)");

const identity = (node) => {
  const [kind, ...name] = node.dataset.node.split(":");
  try {
    return [kind, decodeURIComponent(name.join(":"))];
  } catch {
    return [kind, name.join(":")]; // Half a surrogate pair cannot be decoded.
  }
};

class Canvas {
  constructor(frame) {
    Object.assign(this, { frame, x: 0, y: 0, scale: 1, pointers: new Map() });
    this.window = frame.querySelector(".window");
    this.sheet = frame.querySelector(".sheet");
    const on = (name, handler) => this.window.addEventListener(name, handler.bind(this), { passive: false });
    on("pointerdown", this.press);
    on("pointermove", this.drag);
    on("pointerup", this.release);
    on("pointercancel", (event) => this.pointers.delete(event.pointerId));
    on("wheel", this.wheel);
    on("keydown", this.key);
    on("focusin", (event) => event.target.matches(".ph-node:focus-visible") && this.reveal(event.target));
    const tools = { in: () => this.zoom(1.3), out: () => this.zoom(1 / 1.3), fit: () => this.fit() };
    frame.querySelectorAll("button").forEach((button) => (button.onclick = tools[button.dataset.tool]));
    new ResizeObserver(() => this.resized()).observe(this.window);
  }

  // What was in the middle stays there.
  resized() {
    const [x, y] = this.centre(this.window);
    if (this.untouched) this.begin();
    else if (this.middle) this.pan(x - this.middle[0], y - this.middle[1]);
    this.middle = [x, y];
  }

  update(data, report) {
    const before = this.data;
    Object.assign(this, { data, report });
    if (data.svg !== before?.svg) {
      const anchor = data.view === before?.view && this.anchor();
      const wasWhole = before && this.isWhole();
      this.sheet.innerHTML = data.svg;
      const [wide, high] = this.size();
      const needed = `clamp(${high * LEGIBLE}px, ${(100 * high) / wide}cqw, ${high}px) + 50px`;
      this.frame.style.height = data.height === "auto" ? `min(${needed}, 80vh)` : data.height;
      if (!anchor || !this.restore(anchor)) this.begin();
      else if (wasWhole && !this.isWhole() && this.fitting() >= READABLE) this.fit();
    }
    const chosen = this.chosen();
    this.select(chosen);
    const isNew = before && `${data.selected} ${data.writtenBy}` !== `${before.selected} ${before.writtenBy}`;
    if (chosen.length && isNew && !chosen.includes(this.clicked)) this.reveal(chosen[0]);
  }

  nodes = () => [...this.sheet.querySelectorAll(".ph-node")];
  select = (chosen) => this.nodes().forEach((node) => node.classList.toggle("ph-selected", chosen.includes(node)));
  size = () => ["width", "height"].map((side) => Number(this.sheet.firstElementChild.getAttribute(side)));

  // No node is chosen for a state that is folded away, since another of the item's would stand for something else.
  chosen() {
    const named = this.nodes().filter((node) => identity(node).join(":") === this.data.selected.join(":"));
    const states = this.data.writtenBy.map((event) => named.filter((node) => node.dataset.writtenBy === event));
    return states.find((nodes) => nodes.length) ?? named.filter((node) => !states.length || !node.dataset.writtenBy);
  }

  centre(element) {
    const [box, origin] = [element, this.window].map((each) => each.getBoundingClientRect());
    return [box.x + box.width / 2 - origin.x, box.y + box.height / 2 - origin.y];
  }

  // When a fold opens the layout changes. The node nearest to the click stays where it was.
  anchor() {
    const [x, y] = this.clickedAt ?? this.centre(this.window);
    const places = this.nodes().map((node) => [node.dataset.node, ...this.centre(node)]);
    const far = ([, left, top]) => Math.hypot(left - x, top - y);
    return places.filter(([name]) => !name.startsWith("fold:")).sort((one, other) => far(one) - far(other));
  }

  restore(places) {
    const nodes = Map.groupBy(this.nodes(), (node) => node.dataset.node);
    const [name, x, y] = places.find(([name]) => nodes.get(name)?.length === 1) ?? [];
    if (!name) return false;
    const [left, top] = this.centre(nodes.get(name)[0]);
    this.pan(x - left, y - top);
    return true;
  }

  // The whole drawing if that can be read, else as much as fits around its start.
  begin() {
    this.fit();
    const start = this.chosen()[0] ?? this.sheet.querySelector(".ph-start");
    if (start && this.scale < READABLE) {
      this.zoom(READABLE / this.scale);
      const [[x, y], [wide, high]] = [this.centre(start), this.size().map((side) => side * this.scale)];
      const [roomX, roomY] = [this.window.clientWidth, this.window.clientHeight];
      // Along the flow, no room is wasted past the drawing's end. Across it, the start is in the middle.
      const place = (centred, side, room, isFlow) =>
        side < room ? (room - side) / 2 : isFlow ? Math.min(0, Math.max(room - side, centred)) : centred;
      const isDown = high / roomY > wide / roomX;
      this.place(place(this.x + roomX / 2 - x, wide, roomX, !isDown), place(this.y + roomY / 2 - y, high, roomY, isDown));
    } else if (PHONE.matches && this.scale < LEGIBLE) {
      this.zoom(LEGIBLE / this.scale);
      this.place(Math.max(0, this.x), this.y);
    }
    this.untouched = true;
  }

  isWhole() {
    const [sheet, room] = [this.sheet, this.window].map((each) => each.getBoundingClientRect());
    return Math.max(room.left - sheet.left, room.top - sheet.top, sheet.right - room.right, sheet.bottom - room.bottom) < 2;
  }

  fitting() {
    const [wide, high] = this.size();
    return Math.min(1, this.window.clientWidth / wide, this.window.clientHeight / high) || 1;
  }

  fit() {
    const [[wide, high], room] = [this.size(), this.window];
    this.scale = this.fitting();
    this.place((room.clientWidth - wide * this.scale) / 2, (room.clientHeight - high * this.scale) / 2);
  }

  place(x, y) {
    Object.assign(this, { x, y, untouched: false });
    this.sheet.style.transform = `translate(${x}px, ${y}px) scale(${this.scale})`;
  }

  pan = (right, down) => this.place(this.x + right, this.y + down);

  zoom(factor, [x, y] = this.centre(this.window)) {
    factor = Math.min(8, Math.max(0.01, this.scale * factor)) / this.scale;
    this.scale *= factor;
    this.place(x - (x - this.x) * factor, y - (y - this.y) * factor);
  }

  reveal(node) {
    const [[x, y], [middleX, middleY]] = [this.centre(node), this.centre(this.window)];
    if (Math.abs(x - middleX) > middleX - 40 || Math.abs(y - middleY) > middleY - 20) this.pan(middleX - x, middleY - y);
  }

  press(event) {
    if (event.button) return;
    this.pressed = { node: event.target.closest(".ph-node"), travelled: this.pointers.size ? Infinity : 0 };
    this.pointers.set(event.pointerId, [event.clientX, event.clientY]);
    this.window.setPointerCapture(event.pointerId);
  }

  drag(event) {
    if (!this.pointers.has(event.pointerId)) return;
    const [x, y] = this.pointers.get(event.pointerId);
    const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    const gap = (left, top) => Math.hypot(left - other[0], top - other[1]) || 1;
    this.pointers.set(event.pointerId, [event.clientX, event.clientY]);
    this.pressed.travelled += Math.hypot(event.clientX - x, event.clientY - y);
    if (other) this.zoom(gap(event.clientX, event.clientY) / gap(x, y));
    else if (this.pressed.travelled > 4) this.pan(event.clientX - x, event.clientY - y);
  }

  release(event) {
    const wasDown = this.pointers.delete(event.pointerId);
    if (wasDown && this.pressed.node && this.pressed.travelled <= 4) this.choose(this.pressed.node);
  }

  // Where the page itself scrolls, a plain wheel is left to it until the drawing has been clicked.
  wheel(event) {
    if (!(this.data.reports || event.ctrlKey || this.window.matches(":focus-within"))) return;
    event.preventDefault();
    const origin = this.window.getBoundingClientRect();
    const turned = Math.max(-60, Math.min(60, event.deltaY * (event.deltaMode ? 20 : 1)));
    this.zoom(Math.exp(-turned / (event.ctrlKey ? 150 : 350)), [event.clientX - origin.x, event.clientY - origin.y]);
  }

  key(event) {
    const node = event.target.closest(".ph-node");
    const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
    const factor = !event.ctrlKey && !event.metaKey && { "+": 1.3, "=": 1.3, "-": 1 / 1.3 }[event.key];
    if (step) this.pan(...step);
    else if (factor) this.zoom(factor);
    else if (node && (event.key === "Enter" || event.key === " ")) this.choose(node);
    else return;
    event.preventDefault();
  }

  choose(node) {
    const [kind, name] = identity(node);
    if (Object.hasOwn(this.data.links, name)) {
      const link = this.frame.querySelector("a");
      link.setAttribute("href", this.data.links[name]);
      link.click();
    } else if (this.data.reports) {
      Object.assign(this, { clicked: node, clickedAt: this.centre(node), untouched: false });
      if (kind !== "fold") this.select([node]);
      this.report("click", { node: node.dataset.node, writtenBy: node.dataset.writtenBy ?? "" });
    }
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const frame = parentElement.querySelector(".frame");
  frame.canvas ??= new Canvas(frame);
  frame.canvas.update(data, setTriggerValue);
}
