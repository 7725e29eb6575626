<template>
  <aside class="sidebar">
    <section>
      <h2>
        <label for="scenario">Scenario</label>
        <button v-if="changed" class="link" @click="restore()">Undo my changes</button>
      </h2>
      <select id="scenario" :value="current" @change="open($event.target.value)">
        <option v-for="[key, title] in scenarios" :key="key" :value="key" :selected="key === current">{{ parts(title)[0] }}</option>
      </select>
      <p v-if="credit" class="credit">After {{ credit }}</p>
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
            :value="control.name in typing ? typing[control.name] : setting(control)"
            @input="$set(typing, control.name, $event.target.value)"
            @change="typed(control, $event.target.value)"
            @blur="$delete(typing, control.name)"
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
            @input="ask(control.name, control.stops[$event.target.value])"
          />
        </template>
        <select
          v-else-if="control.kind === 'choice'"
          :id="control.name"
          :value="setting(control)"
          @change="ask(control.name, $event.target.value)"
        >
          <option v-for="option in control.options" :key="option" :selected="option === control.value">{{ option }}</option>
        </select>
        <input
          v-else
          :id="control.name"
          type="checkbox"
          :checked="setting(control)"
          @change="ask(control.name, $event.target.checked)"
        />
      </div>
    </section>
  </aside>
</template>

<script>
// One change is on its way at a time, so a dragged slider never builds up a queue of runs.
module.exports = {
  data: () => ({ opened: {}, typing: {}, asked: {}, sent: null }),
  computed: {
    sections() {
      return JSON.parse(this.sections_json);
    },
    credit() {
      return this.parts(this.scenarios.find(([key]) => key === this.current)[1])[1];
    },
  },
  watch: {
    serial() {
      if (this.sent && this.asked[this.sent.name] === this.sent.value) this.$delete(this.asked, this.sent.name);
      this.sent = null;
      this.sendNext();
    },
  },
  methods: {
    parts(title) {
      return title.split(/ \((.+ et al\.)\)$/);
    },
    shown(section) {
      const others = this.opened[section.title] ? section.controls.filter((each) => !each.prominent) : [];
      return section.controls.filter((each) => each.prominent).concat(others);
    },
    setting(control) {
      if (control.name in this.asked) return this.asked[control.name];
      return control.name === "rounds" ? this.played : control.value;
    },
    place(control) {
      const gaps = control.stops.map((stop) => Math.abs(stop - this.setting(control)) || 0);
      return gaps.indexOf(Math.min(...gaps));
    },
    typed(control, text) {
      const number = Number(text);
      this.$delete(this.typing, control.name);
      this.ask(control.name, text.trim() === "" ? null : Number.isFinite(number) ? number : text);
    },
    ask(name, value) {
      this.$set(this.asked, name, value);
      this.sendNext();
    },
    sendNext() {
      const [name] = Object.keys(this.asked);
      if (this.sent || !name) return;
      this.sent = { name, value: this.asked[name] };
      this.change(this.sent);
    },
  },
};
</script>
