<template>
  <div class="upload audit">
    <div class="card">
      <h2>Audit the rule</h2>
      <div class="task">
        <p class="muted">{{ about }}</p>
        <div class="together job">
          <span v-if="status.state === 'cancelled'" class="muted" role="status">Cancelled.</span>
          <template v-if="running">
            <progress :value="status.done" :max="status.total || 1"></progress>
            <button class="button" @click="cancel()">Cancel</button>
          </template>
          <button class="button primary-action" :disabled="running" @click="run()">Run the audit</button>
        </div>
      </div>
      <p v-if="status.problem" class="problem" role="alert">{{ status.problem }}</p>
    </div>
    <template v-if="found">
      <div v-if="outdated" class="watch caution alone" role="note"><b>Out of date</b><p>{{ outdated }} Run the audit again.</p></div>
      <div v-else-if="found.withheld" class="watch caution alone" role="note"><b>No verdict</b><p>Settle the suspected leak under Your data, and audit again.</p></div>
      <div :class="['card', 'report', { old: outdated || running }]">
        <h2>The report <button class="link" :disabled="!!outdated" @click="save">Save report.html</button></h2>
        <iframe sandbox="" title="The audit report" :srcdoc="framed"></iframe>
      </div>
    </template>
    <div v-else class="card empty">
      <b>No audit yet</b>
      <p class="muted">Run one to see which changes to the rule would pay, and to get a report to hand over.</p>
    </div>
  </div>
</template>

<script>
module.exports = {
  computed: {
    running() {
      return this.status.state === "running";
    },
    // Or else a link to one of the report's sections would open the dashboard in the frame.
    framed() {
      return this.found.report.replace("<head>", '<head><base href="about:srcdoc">');
    },
  },
  methods: {
    save() {
      const href = URL.createObjectURL(new Blob([this.found.report]));
      Object.assign(document.createElement("a"), { href, download: "report.html" }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    },
  },
};
</script>
