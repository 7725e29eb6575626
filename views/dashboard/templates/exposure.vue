<template>
  <div class="upload exposure" :aria-busy="String(busy)">
    <div v-if="obstacle || status.problem" class="card">
      <h2>No exposure yet <button v-if="!obstacle" class="link" @click="run()">Try again</button></h2>
      <p role="alert">{{ obstacle ? `${obstacle} See Your data.` : status.problem }}</p>
    </div>
    <div v-else-if="!found" class="card empty">
      <b role="status">Looking for each declined applicant's smallest lie…</b>
      <progress :value="status.done" :max="status.total || 1"></progress>
    </div>
    <template v-else>
      <div v-for="text in found.leaks" :key="text" class="watch caution alone" role="note"><b>Caution</b><p>{{ text }}</p></div>
      <div class="card findings">
        <h2>Who can lie their way in? <small v-if="outdated" role="status">Out of date. Searching again…</small><small v-else>{{ found.sample }} {{ found.provisional ? "Provisional, until you confirm the columns under Your data." : "" }}</small></h2>
        <div class="sliders">
          <div v-for="[name, title] in sliders" :key="name" class="control">
            <label :for="name">{{ title }}</label>
            <button v-if="name === 'liar_share' && settings.liar_share !== null" class="link" @click="setting({ name, value: null })">Not known</button>
            <span v-else class="muted">{{ name === "liar_share" && !(name in dragged) ? "(an example)" : "" }}</span>
            <b>{{ share(value(name)) }}</b>
            <input
              :id="name"
              type="range"
              min="0"
              max="100"
              :value="100 * value(name)"
              :style="{ '--filled': `${100 * value(name)}%` }"
              :aria-valuetext="share(value(name))"
              @input="$set(dragged, name, $event.target.value / 100)"
              @change="setting({ name, value: $event.target.value / 100 })"
            />
          </div>
          <label class="risk">
            Risk of liars
            <select id="liar_risk" :value="settings.liar_risk" @change="setting({ name: 'liar_risk', value: Number($event.target.value) })">
              <option v-for="risk in risks" :key="risk" :value="risk" :selected="risk === settings.liar_risk">
                {{ risk === 1 ? "Like others" : `${risk} times as high` }}
              </option>
            </select>
          </label>
        </div>
        <div :class="['findings', { old: outdated }]">
          <p class="verdict">{{ point.headline }}</p>
          <div class="answer">
            <dl class="tiles">
              <div><dt>Can get in</dt><dd data-figure="admitted">{{ figure(point.admitted) }}</dd></div>
              <div><dt>Get in if {{ share(value("liar_share")) }} lie</dt><dd data-figure="liars">{{ figure(value("liar_share") * point.admitted) }}</dd></div>
              <div>
                <dt>The lender then {{ loss < 0 ? "gains" : "loses" }}</dt>
                <dd data-figure="loss">{{ loss === null ? "Not known" : `${figure(Math.abs(loss))} ${found.currency}` }}</dd>
              </div>
            </dl>
            <figure class="charts">
              <figcaption>Declined applicants who can get in, by the size of the lie</figcaption>
              <svg role="img" aria-label="How many can get in, by the size of the lie">
                <g v-for="at in [0, 0.5, 1]" :key="at">
                  <line x2="100%" :y1="`${100 - 100 * at}%`" :y2="`${100 - 100 * at}%`" stroke="#dfe3e8" />
                  <text x="-6" dy="4" :y="`${100 - 100 * at}%`" text-anchor="end">{{ figure(Math.round(at * found.declined)) }}</text>
                </g>
                <text v-for="at in [0, 25, 50, 75, 100]" :key="`x ${at}`" :x="`${at}%`" y="100%" dy="16" text-anchor="middle">{{ at }}%</text>
                <svg viewBox="0 0 100 100" preserveAspectRatio="none"><polyline :points="line" stroke="#0072b2" /></svg>
                <circle :cx="`${100 * point.size}%`" :cy="`${height(point)}%`" r="5" fill="#d55e00" />
              </svg>
            </figure>
          </div>
          <p v-for="text in found.doors" :key="text">{{ text }}</p>
        </div>
      </div>
      <div class="pair">
        <div class="card findings">
          <h2>What would verifying stop? <small>For lies of up to {{ share(found.size) }}.</small></h2>
          <div class="scroller">
            <table class="by-field">
              <tr class="muted"><th>Verify</th><th>Get in by it alone</th><th>Still get in if verified</th><th v-if="found.priced">Pays if this share would lie</th></tr>
              <tr v-for="([name, on], place) in fields" :key="name + place">
                <th><label><input type="checkbox" role="switch" :checked="on" :aria-label="`Verify ${name}`" @change="verify({ place, on: $event.target.checked })" /> {{ name }}</label></th>
                <td v-if="on" colspan="3" class="muted">Verified, so nobody can fake it</td>
                <template v-else><td v-for="(cell, column) in found.fields[name]" :key="column" :class="{ old: busy }">{{ cell }}</td></template>
              </tr>
            </table>
          </div>
          <p v-for="text in found.advice" :key="text" :class="{ old: busy }">{{ text }}</p>
        </div>
        <div v-if="applicant" class="card findings story">
          <h2>
            <label for="applicant">The smallest lie of applicant</label>
            <input id="applicant" inputmode="numeric" autocomplete="off" :value="typing === null ? applicant.person : typing" @input="typing = $event.target.value" @change="pick" />
            <button class="link" @click="meet(applicant.next)">Next</button>
          </h2>
          <p :class="['lie', { old: outdated }]">{{ applicant.lie }}</p>
          <p v-if="!found.sample" class="muted">Applicants are numbered from 0, in the table's order.</p>
        </div>
      </div>
      <details :class="['card', 'findings', { old: outdated }]">
        <summary>Notes and assumptions</summary>
        <p v-for="text in found.notes" :key="text" class="muted">{{ text }}</p>
      </details>
    </template>
  </div>
</template>

<script>
const EXAMPLE_SHARE = 0.05;

module.exports = {
  data: () => ({ dragged: {}, typing: null, sliders: [["lie_size", "Size of a lie"], ["liar_share", "Share who would lie"]] }),
  computed: {
    curve() {
      return JSON.parse(this.found.curve_json);
    },
    point() {
      return this.curve.find((each) => each.size >= this.value("lie_size") - 1e-9);
    },
    loss() {
      return this.point.loss === null ? null : this.value("liar_share") * this.point.loss;
    },
    line() {
      return this.curve.map((each) => `${100 * each.size},${this.height(each)}`).join(" ");
    },
    risks() {
      return [...new Set([1, 1.5, 2, 3, this.settings.liar_risk])].sort((one, other) => one - other);
    },
    busy() {
      return !this.found || this.outdated || this.found.size !== this.value("lie_size");
    },
  },
  watch: {
    // A slider is the visitor's until the scenario has its value.
    settings(now) {
      for (const name in this.dragged) if (this.dragged[name] === now[name]) this.$delete(this.dragged, name);
    },
    fields(now) {
      if (!now.length) this.dragged = {}; // the tab is hidden
    },
  },
  methods: {
    value(name) {
      return name in this.dragged ? this.dragged[name] : this.settings[name] === null ? EXAMPLE_SHARE : this.settings[name];
    },
    height({ admitted }) {
      return 100 - (100 * admitted) / (this.found.declined || 1);
    },
    share(value) {
      return `${Number((100 * value).toPrecision(3))}%`;
    },
    figure(value) {
      return value.toLocaleString("en", { roundingMode: "halfEven", ...(value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 }) });
    },
    pick({ target }) {
      this.typing = null;
      this.meet(parseInt(target.value.replace(/[,\s]/g, "")));
    },
  },
};
</script>
