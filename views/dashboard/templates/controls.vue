<template>
  <div class="controls" :aria-busy="String(waiting.length > 0)">
    <aside class="sidebar">
      <section>
        <h2>
          <label for="scenario">Scenario</label>
          <button v-if="state.changed" class="link" @click="send('restore')">Undo my changes</button>
        </h2>
        <select id="scenario" :value="chosen" @change="send('open', 'scenario', $event.target.value)">
          <option v-for="[key, title] in state.scenarios" :key="key" :value="key" :selected="key === chosen">{{ parts(title)[0] }}</option>
        </select>
        <p v-if="credit" class="credit">After {{ credit.replace(/^after /, "") }}</p>
      </section>
      <section v-for="section in sections" :key="section.title">
        <h2>
          {{ section.title }}
          <button
            v-if="section.controls.some((each) => !each.prominent)"
            class="link"
            :aria-label="`More for ${section.title}`"
            :aria-expanded="String(!!opened[section.title])"
            @click="$set(opened, section.title, !opened[section.title])"
          >
            {{ opened[section.title] ? "Fewer" : "More" }}
          </button>
        </h2>
        <div v-for="control in shown(section)" :key="control.name" :class="['control', control.kind]" :data-name="control.name">
          <label :for="control.name" tabindex="-1">
            {{ control.title }}
            <var v-if="control.symbol">{{ control.symbol }}<sub>{{ control.subscript }}</sub></var>
          </label>
          <span class="help" tabindex="0" role="note" :aria-label="control.help">
            ?<span>{{ control.help }} <code>{{ control.name }}</code></span>
          </span>
          <template v-if="control.kind === 'slider'">
            <input
              :id="control.name"
              inputmode="decimal"
              autocomplete="off"
              :placeholder="control.unset"
              :value="text(control.name, setting(control))"
              v-on="fieldEvents"
            />
            <input
              type="range"
              min="0"
              :max="control.stops.length - 1"
              :value="place(control)"
              :class="{ unset: setting(control) === null }"
              :style="{ '--filled': `${(100 * place(control)) / (control.stops.length - 1)}%` }"
              :aria-label="`${control.title} slider`"
              :aria-valuetext="setting(control)"
              @input="drag(control.name, control.stops[$event.target.value])"
            />
          </template>
          <select
            v-else-if="control.kind === 'choice'"
            :id="control.name"
            :value="setting(control)"
            @change="send('set', control.name, $event.target.value)"
          >
            <option v-for="option in control.options" :key="option" :selected="option === setting(control)">{{ option }}</option>
          </select>
          <input
            v-else
            :id="control.name"
            type="checkbox"
            :checked="setting(control)"
            @change="send('set', control.name, $event.target.checked)"
          />
        </div>
      </section>
    </aside>
    <div v-show="toolbar" class="toolbar">
      <div class="transport">
        <button class="button" @click="reset">Reset</button>
        <button class="button primary-action" :aria-label="playing ? 'Pause' : 'Play'" :disabled="!state.can_step" @click="$event.detail < 2 && (playing ? pause() : play())">
          {{ playing ? "❚❚" : "▶" }}
        </button>
        <button class="button" :disabled="playing || !state.can_step" @click="send('step')">Step</button>
      </div>
      <div class="run-bar">
        <strong class="round">Round {{ state.round }}</strong>
        <label>
          Seed
          <input id="seed" inputmode="numeric" autocomplete="off" :value="text('seed', asked('seed', state.seed))" v-on="fieldEvents" />
        </label>
        <span class="pinned-run" :title="state.pinned">{{ state.pinned }}</span>
        <button class="button" @click="$event.detail < 2 && send('pin')">{{ state.pinned ? "Unpin" : "Pin to compare" }}</button>
      </div>
    </div>
  </div>
</template>

<script>
// The controls show the server's `state`, with the requests that it has yet to answer laid over it.
// Requests are numbered, answered in order, and repeated until then, in case the line broke.
// Playing is one timer, which asks for a step when none is waiting.
const PACE = 400; // milliseconds from an answer to the next step

module.exports = {
  data: () => ({ opened: {}, waiting: [], dragged: null, editing: null, edited: false, playing: false, timer: null }),
  computed: {
    sections() {
      return JSON.parse(this.sections_json);
    },
    chosen() {
      return this.asked("scenario", this.state.scenario);
    },
    credit() {
      return this.parts(this.state.scenarios.find(([key]) => key === this.state.scenario)[1])[1];
    },
    fieldEvents() {
      const edit = ({ target }) => (this.editing = target.id);
      return {
        focus: edit,
        pointerdown: edit,
        keydown: (event) => (event.key === "Enter" ? this.submit(event.target) : edit(event)),
        input: (event) => {
          edit(event);
          this.edited = true;
        },
        blur: ({ target }) => {
          if (this.edited) this.submit(target);
          this.editing = null;
          this.$forceUpdate();
        },
      };
    },
  },
  watch: {
    toolbar(shown) {
      if (!shown) this.playing = false;
      this.schedule();
    },
    "state.answered"(number) {
      this.waiting = this.waiting.filter((each) => each.number > number);
      if (!this.waiting.length) this.sendDragged();
      if (!this.state.can_step) this.playing = false;
      this.schedule();
    },
  },
  mounted() {
    this.unwatch = app.$watch("connectionStatus", (status) => status === "connected" && this.request(this.waiting));
  },
  beforeDestroy() {
    this.unwatch();
    clearTimeout(this.timer);
  },
  methods: {
    parts(title) {
      return title.split(/ \((.+ et al\.)\)$/);
    },
    shown(section) {
      const others = section.controls.filter((each) => !each.prominent && (each.changed || this.opened[section.title]));
      return section.controls.filter((each) => each.prominent).concat(others);
    },
    asked(name, otherwise) {
      const latest = [...this.waiting, this.dragged].filter((each) => each && each.name === name).pop();
      return latest ? latest.value : otherwise;
    },
    setting(control) {
      return this.asked(control.name, control.name === "rounds" ? this.state.round : control.value);
    },
    place(control) {
      const gaps = control.stops.map((stop) => Math.abs(stop - this.setting(control)) || 0);
      return gaps.indexOf(Math.min(...gaps));
    },

    // A field is the visitor's from when they enter it, or select its text, until they press Enter or leave.
    text(name, value) {
      const editing = this.editing === name, field = document.getElementById(name);
      const selected = field === document.activeElement && field.selectionStart !== field.selectionEnd;
      return field && (editing || selected) ? field.value : value;
    },
    submit(field) {
      const text = field.value.trim(), number = Number(text);
      this.editing = null;
      this.edited = false;
      field.setSelectionRange(field.value.length, field.value.length);
      this.send("set", field.id, text === "" ? null : Number.isFinite(number) ? number : text);
    },

    send(action, name = null, value = null) {
      this.sendDragged();
      const number = Math.max(this.state.answered, ...this.waiting.map((each) => each.number)) + 1;
      this.waiting.push({ number, action, name, value });
      this.request(this.waiting);
      this.schedule();
    },
    // Only a slider's latest value waits its turn, so dragging never builds up a queue of runs.
    drag(name, value) {
      if (this.dragged && this.dragged.name !== name) this.sendDragged();
      this.dragged = { name, value };
      if (!this.waiting.length) this.sendDragged();
    },
    sendDragged() {
      const dragged = this.dragged;
      this.dragged = null;
      if (dragged) this.send("set", dragged.name, dragged.value);
    },

    play() {
      this.playing = true;
      this.schedule();
    },
    pause() {
      this.playing = false;
      this.schedule();
      if (this.waiting.some((each) => each.action === "play")) this.send("pause", null, this.state.round);
    },
    reset() {
      this.playing = false;
      this.send("reset");
    },
    schedule() {
      clearTimeout(this.timer);
      if (this.playing && !this.waiting.length) this.timer = setTimeout(() => this.send("play"), PACE);
    },
  },
};
</script>
