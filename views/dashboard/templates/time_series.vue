<template>
  <div class="card course">
    <h2>
      The course over rounds
      <small>Values {{ shown ? `after round ${shown}` : "at the start" }}.{{ pinned ? " The pinned run is dashed." : "" }}</small>
    </h2>
    <div class="charts">
      <figure v-for="chart in course.charts" :key="chart.title">
        <figcaption>{{ chart.title }}</figcaption>
        <div class="legend">
          <span v-for="line in chart.lines" :key="line.metric" :data-line="line.metric">
            <i class="line" :style="{ borderTop: `3px solid ${line.colour}` }"></i>{{ line.title }} <b>{{ line.texts[shown] }}</b>
          </span>
        </div>
        <svg :style="{ marginLeft: margin(chart), width: `calc(100% - ${margin(chart)} - 10px)` }" @mousemove="point" @mouseleave="pointed = null">
          <g v-for="[value, text] in chart.ticks" :key="text">
            <line x2="100%" :y1="up(chart, value) + '%'" :y2="up(chart, value) + '%'" stroke="#eef0f3" />
            <text x="-8" :y="up(chart, value) + '%'" dy="4" text-anchor="end">{{ text }}</text>
          </g>
          <line x2="100%" y1="100%" y2="100%" stroke="#c5cad2" />
          <text v-for="[at, text] in course.ticks" :key="`round ${at}`" :x="across(at) + '%'" y="100%" dy="16" text-anchor="middle">{{ text }}</text>
          <svg viewBox="0 0 100 100" preserveAspectRatio="none">
            <template v-for="line in chart.lines">
              <polyline
                v-for="(values, run) in line.runs"
                :key="line.metric + run"
                :class="[line.metric, { earlier: run }]"
                :stroke="line.colour"
                :points="values.map((value, at) => `${across(at)},${up(chart, value)}`).join(' ')"
              />
            </template>
          </svg>
          <circle v-for="line in chart.lines" :key="line.metric" :cx="across(shown) + '%'" :cy="up(chart, line.runs[0][shown]) + '%'" r="3.5" :fill="line.colour" />
        </svg>
      </figure>
    </div>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ pointed: null }),
  computed: {
    course() {
      return Object.freeze(JSON.parse(this.series_json));
    },
    pinned() {
      return this.course.charts[0].lines[0].runs.length > 1;
    },
    shown() {
      const last = this.course.charts[0].lines[0].texts.length - 1;
      return this.pointed === null ? last : Math.min(this.pointed, last);
    },
  },
  methods: {
    across(round) {
      return (100 * round) / this.course.rounds;
    },
    up(chart, value) {
      return (100 * (chart.high - value)) / (chart.high - chart.low);
    },
    margin(chart) {
      return `${10 + 6 * Math.max(1, ...chart.ticks.map(([, text]) => text.length))}px`;
    },
    point(event) {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      this.pointed = Math.max(0, Math.round((this.course.rounds * (event.clientX - left)) / width));
    },
  },
};
</script>
