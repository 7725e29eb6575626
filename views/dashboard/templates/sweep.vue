<template>
  <div class="sweep">
    <form class="card" novalidate @submit.prevent="run(request)">
      <h2>Sweep two parameters <small>Everything else stays as set in the sidebar.</small></h2>
      <div class="fields">
        <div v-for="side in ['across', 'up']" :key="side" class="together">
          <label class="wide">
            {{ side === "up" ? "Up" : "Across" }}
            <select :id="`sweep-${side}`" :value="request[side].name" @change="request[side] = axis($event.target.value)">
              <option v-for="each in offered(form.axes, request[side])" :key="each.name" :value="each.name" :selected="each.name === request[side].name">{{ each.title }}</option>
            </select>
          </label>
          <label>From <input :id="`sweep-${side}-low`" v-model="request[side].low" inputmode="decimal" /></label>
          <label>To <input :id="`sweep-${side}-high`" v-model="request[side].high" inputmode="decimal" /></label>
        </div>
        <div class="together">
          <label class="wide">
            Metric
            <select id="sweep-metric" v-model="metric">
              <option v-for="each in offered(form.metrics, { name: metric, title: map ? map.title : metric })" :key="each.name" :value="each.name">{{ each.title }}</option>
            </select>
          </label>
          <label>Steps <input id="sweep-steps" v-model="request.steps" inputmode="numeric" /></label>
          <label>Replicates <input id="sweep-replicates" v-model="request.replicates" inputmode="numeric" /></label>
        </div>
        <div class="together job">
          <button class="button primary-action" :disabled="status.state === 'running'">Run the sweep</button>
          <template v-if="status.state === 'running'">
            <progress :value="status.done" :max="status.total || 1"></progress>
            <span class="muted" role="status">{{ status.total ? `${Math.floor((100 * status.done) / status.total)}%` : "Starting" }}</span>
            <button type="button" class="button" @click="cancel()">Cancel</button>
          </template>
          <span v-if="status.state === 'cancelled'" class="muted" role="status">Cancelled.</span>
        </div>
      </div>
      <p v-if="status.problem" class="problem" role="alert">{{ status.problem }}</p>
    </form>
    <div v-if="map" :class="['card', 'heat', { stale: outdated || status.state === 'running' }]">
      <h2>{{ map.title }} <small>{{ map.scenario }}. {{ map.note }} {{ outdated ? "" : "Click a cell to load its setting." }}</small></h2>
      <p v-if="outdated" class="outdated" role="note">{{ outdated }}</p>
      <div class="map">
        <b class="upright">{{ map.up.title }}</b>
        <div class="cells" :style="{ '--columns': map.across.ticks.length, '--rows': map.rows.length }">
          <template v-for="(row, place) in map.rows">
            <span :key="place" class="tick">{{ map.up.ticks[place] }}</span>
            <button
              v-for="cell in row"
              :key="`${place} ${cell.place.column}`"
              :title="cell.hint"
              :disabled="!!outdated"
              :style="{ background: cell.colour, color: cell.dark ? '#fff' : '#111' }"
              @click="load(cell.place)"
            >
              {{ cell.text }}
            </button>
          </template>
          <span></span>
          <span v-for="tick in map.across.ticks" :key="`tick ${tick}`" class="tick below">{{ tick }}</span>
          <b>{{ map.across.title }}</b>
        </div>
        <div class="scale">
          {{ map.ends[1] }}<i :style="{ background: `linear-gradient(to top, ${map.legend})` }"></i>{{ map.ends[0] }}
        </div>
      </div>
    </div>
    <div v-else class="card empty">
      <b>No sweep yet</b>
      <p class="muted">Run one for a heat map of the metric over every pair of values.</p>
    </div>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ request: null, metric: "" }),
  watch: {
    "form.key": { immediate: true, handler: "startAfresh" },
    metric(name) {
      this.measure(name);
    },
  },
  mounted() {
    this.measure(this.metric);
  },
  methods: {
    startAfresh() {
      const { first, steps, replicates, metric } = this.form;
      this.request = { across: this.axis(first[0]), up: this.axis(first[1]), steps, replicates };
      this.metric = metric;
    },
    // What is chosen stays on offer, even if the present setting gives it no effect.
    offered(options, chosen) {
      return options.some((each) => each.name === chosen.name) ? options : [...options, chosen];
    },
    axis(name) {
      const { title, range } = this.form.axes.find((each) => each.name === name);
      return { name, title, low: range[0], high: range[1] };
    },
  },
};
</script>
