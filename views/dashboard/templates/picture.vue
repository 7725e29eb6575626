<template>
  <div class="card picture">
    <div class="stages">
      <button
        v-for="(each, place) in scene.stages"
        :key="place"
        :aria-pressed="String(place === stage)"
        @click="stopReplay(), (stage = place)"
      >
        <i>{{ place + 1 }}</i>{{ each.title }}
      </button>
      <button class="link" @click="replay()">Replay the four stages</button>
    </div>
    <p class="caption-line">{{ scene.stages[stage].caption }}</p>
    <div class="plot" ref="plot">
      <canvas
        ref="canvas"
        role="img"
        :aria-label="`${scene.axes[1].title} against ${scene.axes[0].title}`"
        @click="look({ person: personAt($event) })"
        @mousemove="$refs.canvas.style.cursor = personAt($event) === null ? '' : 'pointer'"
      ></canvas>
      <p v-if="scene.whereabouts" class="whereabouts" role="note">{{ scene.whereabouts }}</p>
    </div>
    <div class="legend">
      <span v-for="each in legend" :key="each.label" class="entry">
        <i class="dot" :style="{ background: each.colour, borderColor: each.colour }"></i>{{ each.label }}
        <b>{{ each.count.toLocaleString("en") }}</b>
      </span>
    </div>
    <div class="legend muted">
      <span v-if="stage"><i class="dot full"></i>accepted <i class="dot"></i>rejected</span>
      <span v-for="each in keys" :key="each.title"><i :class="each.shape" :style="each.style"></i>{{ each.title }}</span>
    </div>
    <div class="view">
      <label>
        Colour by
        <select id="colour" :value="scene.view.colour" @change="look({ colour: $event.target.value })">
          <option v-for="name in scene.colours" :key="name" :selected="name === scene.view.colour">{{ name }}</option>
        </select>
      </label>
      <label v-if="scene.has_score">
        Show
        <select id="plane" :value="scene.view.score ? 'score' : 'features'" @change="look({ score: $event.target.value === 'score' })">
          <option>features</option>
          <option>score</option>
        </select>
      </label>
      <template v-if="scene.features.length > 1 && !scene.view.score">
        <label v-for="side in ['across', 'up']" :key="side">
          {{ side === "up" ? "Up" : "Across" }}
          <select :id="side" :title="scene.features[scene.view[side]]" :value="scene.view[side]" @change="setAxis(side, Number($event.target.value))">
            <option v-for="(name, place) in scene.features" :key="place" :value="place" :selected="place === scene.view[side]">{{ name }}</option>
          </select>
        </label>
      </template>
    </div>
    <p v-if="scene.note" class="note muted">{{ scene.note }}</p>
  </div>
</template>

<script>
const INK = "#1c2430", MUTED = "#5b6470", FONT = "12px Roboto, sans-serif";
const ADAPT = 2, LAST_STAGE = 3, GLIDE_MS = 900, STAGE_MS = 1700, REACH = 12, ORIGIN = 2;
const LINES = {
  true: { title: "true boundary", colour: INK, width: 1.75, dash: [] },
  threshold: { title: "threshold", colour: INK, width: 1.75, dash: [] },
  perceived: { title: "perceived boundary", colour: "#8e3b6e", width: 1.75, dash: [7, 4] },
  real: { title: "what it takes honestly", colour: MUTED, width: 1, dash: [4, 4] },
  honest: { colour: "#c5cad2", width: 1, dash: [] },
};
const ZONES = {
  accepted: { title: "accepted zone", colour: "rgba(0, 114, 178, 0.07)" },
  heard: { title: "threshold as heard, ±σ", colour: "rgba(230, 159, 0, 0.16)" },
};
const numbers = (view) => new Int32Array(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
const calm = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

module.exports = {
  data: () => ({ stage: LAST_STAGE }),
  computed: {
    legend() {
      return this.scene.stages[this.stage].legend.filter((each) => each.count);
    },
    keys() {
      const { lines, zones } = this.scene.backdrop;
      const present = (shapes, styles) => [...new Set(shapes.map((each) => styles[each.kind]))].filter((each) => each.title);
      const line = (title, colour, dashed) => ({ title, shape: "line", style: { borderTop: `2px ${dashed ? "dashed" : "solid"} ${colour}` } });
      return [
        ...present(lines, LINES).map((each) => line(each.title, each.colour, each.dash.length)),
        ...present(zones.filter((each) => each.kind === "heard"), ZONES).map((each) => ({ ...each, shape: "swatch", style: { background: each.colour } })),
        ...(this.stage < ADAPT ? [] : Object.entries(this.scene.arrows).map(([title, colour]) => ({ title, shape: "arrow", style: { color: colour } }))),
      ];
    },
  },
  watch: {
    scene: "unpack",
    stage() {
      this.glide(this.stage >= ADAPT ? 1 : 0);
    },
  },
  mounted() {
    this.progress = 1;
    this.stamps = {};
    this.unpack();
    this.observer = new ResizeObserver(() => this.draw());
    this.observer.observe(this.$refs.plot);
    document.fonts.load(FONT).then(() => this.draw());
  },
  beforeDestroy() {
    this.observer.disconnect();
    this.stopReplay();
    cancelAnimationFrame(this.frame);
  },
  methods: {
    setAxis(side, feature) {
      const view = this.scene.view, other = side === "up" ? "across" : "up";
      this.look({ [side]: feature, [other]: view[other] === feature ? view[side] : view[other] });
    },
    replay() {
      this.stopReplay();
      this.stage = this.progress = 0;
      this.timer = setInterval(() => ++this.stage === LAST_STAGE && this.stopReplay(), STAGE_MS);
    },
    stopReplay() {
      clearInterval(this.timer);
    },
    glide(goal) {
      cancelAnimationFrame(this.frame);
      const from = this.progress, began = performance.now();
      const tick = () => {
        const time = calm() || from === goal ? 1 : Math.min(1, (performance.now() - began) / GLIDE_MS);
        this.progress = from + (goal - from) * time * time * (3 - 2 * time);
        this.draw();
        if (time < 1) this.frame = requestAnimationFrame(tick);
      };
      tick();
    },
    unpack() {
      [this.people, this.start, this.turn, this.end] = ["people", "start", "turn", "end"].map((name) => numbers(this.scene[name]));
      this.shading = this.scene.backdrop.regions && this.regionImage(this.scene.backdrop.regions);
      this.draw();
    },
    regionImage({ cells, codes }) {
      const image = Object.assign(document.createElement("canvas"), { width: cells, height: cells });
      const pixels = new ImageData(cells, cells);
      const inks = this.scene.inks.regions.map((hex) => [1, 3, 5].map((at) => parseInt(hex.substr(at, 2), 16)).concat(52));
      for (let at = 0; at < codes.length; at++) {
        if (codes[at] !== "0") pixels.data.set(inks[codes[at]], 4 * ((cells - 1 - Math.floor(at / cells)) * cells + (at % cells)));
      }
      image.getContext("2d").putImageData(pixels, 0, 0);
      return image;
    },
    // The dot on top under the pointer, or else the nearest.
    personAt(event) {
      let nearest = null, least = REACH;
      for (const one of this.order) {
        const [x, y] = this.dots[one], distance = Math.max(this.radius, Math.hypot(x - event.offsetX, y - event.offsetY));
        if (distance <= least) [nearest, least] = [this.people[one], distance];
      }
      return nearest;
    },
    draw() {
      const { canvas, plot } = this.$refs;
      if (!plot || !plot.clientWidth) return;
      const width = plot.clientWidth, height = plot.clientHeight;
      Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
      const pen = canvas.getContext("2d");
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.font = FONT;
      const left = 32 + Math.max(...this.scene.axes[1].ticks.map(([, text]) => pen.measureText(text).width));
      const box = { left, top: 4, width: width - left - 12, height: height - 44 };
      this.spot = (x, y) => [box.left + x * box.width, box.top + (1 - y) * box.height];
      this.drawAxes(pen, box);
      pen.beginPath();
      pen.rect(box.left, box.top, box.width, box.height);
      pen.clip();
      this.drawBackdrop(pen, box);
      this.drawPeople(pen);
      Object.assign(canvas.dataset, { round: this.scene.round, people: this.people.length });
    },
    drawAxes(pen, box) {
      const [across, up] = this.scene.axes, bottom = box.top + box.height;
      const part = (axis, value) => (value - axis.low) / (axis.high - axis.low);
      Object.assign(pen, { strokeStyle: "#eef0f3", fillStyle: MUTED, textBaseline: "middle", textAlign: "center" });
      pen.beginPath();
      for (const [value, text] of across.ticks) {
        const [x] = this.spot(part(across, value), 0);
        this.trace(pen, [[x, box.top], [x, bottom]]);
        pen.fillText(text, x, bottom + 12);
      }
      pen.textAlign = "right";
      for (const [value, text] of up.ticks) {
        const [, y] = this.spot(0, part(up, value));
        this.trace(pen, [[box.left, y], [box.left + box.width, y]]);
        pen.fillText(text, box.left - 6, y);
      }
      pen.stroke();
      Object.assign(pen, { strokeStyle: "#d5d9df", fillStyle: INK, textAlign: "center" });
      pen.strokeRect(box.left, box.top, box.width, box.height);
      pen.fillText(across.title, box.left + box.width / 2, bottom + 31);
      pen.rotate(-Math.PI / 2);
      pen.fillText(up.title, -(box.top + box.height / 2), 8);
      pen.rotate(Math.PI / 2);
    },
    drawBackdrop(pen, box) {
      const spots = (points) => points.map(([x, y]) => this.spot(x, y));
      for (const zone of this.scene.backdrop.zones) {
        pen.beginPath();
        zone.rings.forEach((ring) => this.trace(pen, spots(ring)));
        pen.fillStyle = ZONES[zone.kind].colour;
        pen.fill("evenodd");
      }
      if (this.shading && this.stage) pen.drawImage(this.shading, box.left, box.top, box.width, box.height);
      for (const line of this.scene.backdrop.lines) {
        const { colour, width, dash } = LINES[line.kind];
        Object.assign(pen, { strokeStyle: colour, lineWidth: width }).setLineDash(dash);
        pen.beginPath();
        this.trace(pen, spots(line.points));
        pen.stroke();
      }
      pen.setLineDash([]);
      Object.assign(pen, { fillStyle: MUTED, textBaseline: "top" });
      for (const [text, x, y] of this.scene.backdrop.labels || []) {
        const [left, top] = this.spot(x, y);
        pen.textAlign = x < 0.5 ? "left" : "right";
        pen.fillText(text, left + (x < 0.5 ? 8 : -8), top + (y > 0.5 ? 8 : -20));
      }
    },
    drawPeople(pen) {
      const { resolution, stages, inks, view } = this.scene, { legend, codes, accepted } = stages[this.stage];
      const count = this.people.length, radius = count > 600 ? 2.4 : count > 200 ? 3.2 : 4.2;
      const at = (places, one) => this.spot(places[2 * one] / resolution, places[2 * one + 1] / resolution);
      const between = (from, to, part) => from.map((value, axis) => value + (to[axis] - value) * part);
      const apart = (from, to) => Math.hypot(to[0] - from[0], to[1] - from[1]);
      const legs = { improve: new Path2D(), fake: new Path2D() }, own = { improve: new Path2D(), fake: new Path2D() };
      const origins = new Path2D();
      this.dots = Array.from(this.people, (person, one) => {
        const start = at(this.start, one), turn = at(this.turn, one), end = at(this.end, one);
        const first = apart(start, turn), second = apart(turn, end), gone = this.progress * (first + second);
        if (!gone) return start;
        const corner = first ? between(start, turn, Math.min(1, gone / first)) : turn;
        const now = gone > first && second ? between(turn, end, (gone - first) / second) : corner;
        origins.moveTo(start[0] + ORIGIN, start[1]);
        origins.arc(...start, ORIGIN, 0, 2 * Math.PI);
        const paths = person === view.person ? own : legs, onward = apart(corner, now) > radius + 2;
        this.arrow(paths.improve, start, corner, onward ? 0 : radius);
        this.arrow(paths.fake, corner, now, radius);
        return now;
      });
      if (count <= 200) Object.assign(pen, { globalAlpha: 0.55, fillStyle: MUTED }).fill(origins);
      for (const [paths, globalAlpha, lineWidth] of [[legs, count > 600 ? 0.4 : 0.65, 1], [own, 1, 2.2]]) {
        for (const kind in paths) Object.assign(pen, { globalAlpha, lineWidth, strokeStyle: inks[kind] }).stroke(paths[kind]);
      }
      pen.globalAlpha = 1;
      const stamps = legend.map(({ colour }) => ["#fff", colour].map((inside) => this.stamp(radius, colour, inside)));
      const [[left, bottom], [right, top]] = [this.spot(0, 0), this.spot(1, 1)];
      const inside = ([x, y]) => x > left - radius && x < right + radius && y > top - radius && y < bottom + radius;
      const layer = (one) => (this.people[one] === view.person ? 2 : stages[this.stage].first_is_background && codes[one] > 0);
      const order = [...this.dots.keys()].filter((one) => inside(this.dots[one])).sort((one, other) => layer(one) - layer(other));
      Object.assign(this, { order, radius });
      order.forEach((one) => {
        const [x, y] = this.dots[one];
        const stamp = stamps[codes[one]][accepted ? accepted[one] : 1], size = stamp.width / devicePixelRatio;
        const snapped = (centre) => Math.round((centre - size / 2) * devicePixelRatio) / devicePixelRatio;
        if (this.people[one] === view.person) {
          Object.assign(pen, { lineWidth: 2, strokeStyle: INK, fillStyle: "#fff" }).beginPath();
          pen.arc(x, y, radius + 4, 0, 2 * Math.PI);
          pen.fill();
          pen.stroke();
        }
        pen.drawImage(stamp, snapped(x), snapped(y), size, size);
      });
    },
    // Copying a ready-made dot is several times faster than drawing each.
    stamp(radius, colour, inside) {
      const key = [radius, colour, inside, devicePixelRatio].join();
      if (this.stamps[key]) return this.stamps[key];
      const side = Math.ceil((2 * radius + 3) * devicePixelRatio), middle = side / 2 / devicePixelRatio;
      const pen = Object.assign(document.createElement("canvas"), { width: side, height: side }).getContext("2d");
      Object.assign(pen, { globalAlpha: 0.88, lineWidth: radius < 3 ? 1 : 1.4, strokeStyle: colour, fillStyle: inside });
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.arc(middle, middle, radius, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
      return (this.stamps[key] = pen.canvas);
    },
    // `clear` is the room left for the dot; a leg that another follows has none, and no head.
    arrow(path, [x0, y0], [x1, y1], clear) {
      const length = Math.hypot(x1 - x0, y1 - y0), dx = (x1 - x0) / length, dy = (y1 - y0) / length;
      if (length <= clear + 1) return;
      const x = x1 - dx * (clear && clear + 1), y = y1 - dy * (clear && clear + 1), head = clear + 2;
      this.trace(path, [[x0, y0], [x, y]]);
      const barb = (side) => [x - head * (dx + side * dy), y - head * (dy - side * dx)];
      if (clear && length > 2.5 * head) this.trace(path, [barb(0.5), [x, y], barb(-0.5)]);
    },
    trace(path, points) {
      points.forEach(([x, y], place) => (place ? path.lineTo(x, y) : path.moveTo(x, y)));
    },
  },
};
</script>
