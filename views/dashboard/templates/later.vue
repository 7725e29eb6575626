<template>
  <div :class="['card', 'findings', form.action.toLowerCase()]">
    <h2>{{ form.title }}</h2>
    <form class="task" novalidate @submit.prevent="run(simulations)">
      <p class="muted">{{ form.about }}</p>
      <div v-if="form.simulations" class="together job">
        <label>Simulations <input id="later-simulations" v-model="simulations" inputmode="numeric" /></label>
      </div>
      <div class="together job">
        <span v-if="status.state === 'cancelled'" class="muted" role="status">Cancelled.</span>
        <template v-if="running">
          <progress :value="status.done" :max="status.total || 1"></progress>
          <span v-if="form.simulations" class="muted" role="status">{{ status.total ? `${Math.floor((100 * status.done) / status.total)}%` : "Starting" }}</span>
          <button type="button" class="button" @click="cancel()">Cancel</button>
        </template>
        <button class="button primary-action" :disabled="running">{{ form.action }}</button>
      </div>
    </form>
    <p v-if="status.problem" class="problem" role="alert">{{ status.problem }}</p>
    <template v-if="found">
      <p v-if="outdated" class="verdict grave" role="note">Out of date. {{ outdated }} {{ form.action }} again.</p>
      <div :class="['findings', { old: outdated || running }]">
        <p :class="['verdict', { grave: found.grave }]">{{ found.findings[0] }}</p>
        <dl v-if="found.tiles" class="tiles">
          <div v-for="[title, value, interval] in found.tiles" :key="title">
            <dt>{{ title }}</dt>
            <dd>{{ value }} <small class="muted">{{ interval }}</small></dd>
          </div>
        </dl>
        <p v-if="typeof found.liar_share === 'number'">
          <button class="link" :disabled="!!outdated" @click="share({ value: found.liar_share })">Use this share for the exposure and the audit</button>
        </p>
        <div v-if="found.estimates && found.estimates.length" class="scroller">
          <table>
            <tr class="muted"><th>Parameter</th><th>Estimate</th><th>90% interval</th><th></th></tr>
            <tr v-for="[name, ...cells] in found.estimates" :key="name"><th>{{ name }}</th><td v-for="(cell, place) in cells" :key="place">{{ cell }}</td></tr>
          </table>
        </div>
        <p v-for="(text, place) in found.findings.slice(1)" :key="place">{{ text }}</p>
        <img v-for="[title, source] in found.pictures" :key="title" :alt="title" :src="source" />
        <p v-for="(note, place) in found.notes" :key="`note ${place}`" class="muted">{{ note }}</p>
      </div>
    </template>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ simulations: null }),
  computed: {
    running() {
      return this.status.state === "running";
    },
  },
  created() {
    this.simulations = this.form.simulations || null;
  },
};
</script>
