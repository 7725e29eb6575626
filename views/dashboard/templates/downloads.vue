<template>
  <div class="downloads">
    <div class="watch"><b>This run</b><p>{{ about }}</p></div>
    <div class="offers">
      <div v-for="offer in offers" :key="offer.kind" class="card">
        <h2>{{ offer.title }}</h2>
        <p class="muted">{{ offer.text }}</p>
        <p v-if="offer.kind === 'report' && behaviour" class="behaviour">{{ behaviour }}</p>
        <code v-if="offer.command">{{ offer.command }}</code>
        <div class="together job">
          <button class="button primary-action" :disabled="running" @click="$event.detail < 2 && run((kind = offer.kind))">
            Download the {{ offer.kind }}
          </button>
          <template v-if="running && kind === offer.kind">
            <progress v-if="status.total" :value="status.done" :max="status.total"></progress>
            <progress v-else key="unknown"></progress>
            <button class="link" @click="cancel()">Cancel</button>
          </template>
        </div>
      </div>
    </div>
    <p v-if="status.problem" class="problem" role="alert">{{ status.problem }}</p>
    <div class="card">
      <h2>Settings of this run <small>By their names in Python and in a scenario file.</small></h2>
      <div class="settings">
        <p v-for="[name, value] in settings" :key="name">{{ name }} <b>{{ value }}</b></p>
      </div>
    </div>
  </div>
</template>

<script>
module.exports = {
  data: () => ({
    kind: null,
    offers: [
      {
        kind: "results",
        title: "Results",
        text: "A zip with the metrics of every round, a row for each person, the rule, the pictures and the scenario.",
      },
      {
        kind: "report",
        title: "Audit report",
        text: "One page to hand over: how far this rule can be gamed, through which features, and who bears the cost.",
      },
      {
        kind: "scenario",
        title: "Scenario",
        text: "Every setting and the seed, with your table and model in a zip. Upload it under Your data to go on later, or unpack it for the command line.",
        command: "gameable run scenario.toml",
      },
    ],
  }),
  computed: {
    running() {
      return this.status.state === "running";
    },
  },
  watch: {
    file(file) {
      if (!file) return;
      const href = URL.createObjectURL(new Blob([file.content]));
      Object.assign(document.createElement("a"), { href, download: file.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
      this.saved();
    },
  },
};
</script>
