<template>
  <div class="card proceed">
    <p class="muted" role="status">
      {{ obstacle || (simulated ? "The other tabs show this table as it is set here, with any changes made on the left." : "Simulate to audit and monitor with these choices.") }}
    </p>
    <button class="button primary-action" :disabled="busy || !!obstacle" @click="(busy = true), simulate()">Simulate this table</button>
  </div>
</template>

<script>
module.exports = {
  data: () => ({ busy: false }),
  watch: {
    answers() {
      this.busy = false;
    },
  },
  mounted() {
    // The answer may have been lost with the line.
    this.$once("hook:beforeDestroy", app.$watch("connectionStatus", () => (this.busy = false)));
  },
};
</script>
